// Places the copies of a 70B-parameter checkpoint, and plans its recovery, for up to 16,384 ranks. It is a simulation:
// one process runs the real code, and no file exists.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/clock.h"
#include "base/fail.h"
#include "base/text.h"
#include "benchmarks/benchmarks.h"
#include "benchmarks/llama.h"
#include "core/played_ranks.h"
#include "group/alike.h"
#include "load/replicas.h"
#include "repository/hosts/crew.h"
#include "repository/hosts/holdings.h"
#include "repository/hosts/shown_files.h"
#include "store/file_system.h"

namespace cairn {
namespace {

constexpr int kRanksPerHost = 8;
constexpr size_t kCopies = 2;
constexpr const char* kStream = "fast";

std::string name_of_host(int host) { return fmt::format("host{}", host); }

/// Rank 0 of a job whose other ranks have nothing to say. It is for timing what rank 0 does by itself.
class FirstOfMany final : public Group {
 public:
  explicit FirstOfMany(int ranks) : ranks_(ranks) {}

  int rank() const override { return 0; }
  int size() const override { return ranks_; }
  void sum(std::span<uint64_t> /*words*/) override {}
  void broadcast(std::span<std::byte> /*bytes*/, int /*root*/) override {}
  void exchange(std::span<const Transfer> /*sends*/, std::span<const Transfer> /*receives*/) override {}

 private:
  int ranks_;
};

/// With zero_sharded, each rank writes its part of every tensor. With ddp_full, the ranks are replicas, and each tensor
/// is written by the one that has the least so far. Asking the plugins on every rank would take many minutes.
Manifest manifest_for(const std::string& plugin, int ranks) {
  const bool is_sharded = plugin == "zero_sharded";
  const Mesh mesh = is_sharded ? Mesh{.sharding = ranks} : Mesh{.data = ranks};
  RankList all(ranks);
  std::iota(all.begin(), all.end(), 0);
  Manifest manifest;
  manifest.plugin = plugin;
  manifest.stream = kStream;
  manifest.catalog = std::make_shared<Catalog>(merge_declarations(mesh, {{all, llama_declarations(mesh, 0)}}));

  std::vector<uint64_t> weights(ranks);
  std::vector<uint64_t> slots(ranks);
  std::vector<uint64_t> written(ranks);
  for (const TensorInfo& tensor : manifest.catalog->entries()) {
    std::vector<uint64_t>& bytes = tensor.role == Role::weight ? weights : slots;
    if (is_sharded) {
      for (uint64_t& of_rank : bytes) of_rank += tensor.bytes() / ranks;
    } else {
      const auto least = std::ranges::min_element(written);
      *least += tensor.bytes();
      bytes[least - written.begin()] += tensor.bytes();
    }
  }
  const auto add = [&](const std::string& name, uint64_t size, int rank) {
    if (size > 0) manifest.files.push_back({name, size, rank, std::vector<uint64_t>(block_count(size))});
  };
  add("default/index.json", 200'000, 0);
  for (int rank = 0; rank < ranks; ++rank) {
    add(fmt::format("cairn/ranks/{}.json", rank), 10'000, rank);
    add(fmt::format("default/model-rank{}-shard0.safetensors", rank), weights[rank], rank);
    add(fmt::format("default/optimizer-rank{}-shard0.safetensors", rank), slots[rank], rank);
  }
  finish_manifest(manifest, "step-1");
  return manifest;
}

/// The median of five, with their range.
std::string seconds_of(const std::function<void()>& work) {
  std::array<double, 5> times{};
  for (double& time : times) {
    const double start = steady_seconds();
    work();
    time = steady_seconds() - start;
  }
  std::ranges::sort(times);
  return fmt::format("{:.3f} ({:.3f} to {:.3f})", times[times.size() / 2], times.front(), times.back());
}

/// For a round in which each rank asks another for a piece of a file.
uint64_t traffic_of_letters(int ranks) {
  std::vector<int> asked(ranks);
  std::iota(asked.begin(), asked.end(), 0);
  std::ranges::shuffle(asked, std::mt19937(1));  // NOLINT(bugprone-random-generator-seed): the same every time
  int delivered = 0;
  const uint64_t traffic = play_ranks(ranks, [&](Group& group) {
    uint64_t flags = 0;
    for (const Letter& letter : deliver_letters(group, {{asked[group.rank()], std::string(150, 'x')}}, flags)) {
      delivered += asked[letter.peer] == group.rank() ? 1 : 0;
    }
  });
  if (delivered != ranks) fail(Kind::failed, "only {} of {} letters have arrived", delivered, ranks);
  return traffic;
}

/// One checkpoint, from its commit to the start of a job in which one host is new. Its steps come in that order. Those
/// that give a number play every rank, and give the traffic of the busiest.
class Simulation {
 public:
  Simulation(const std::string& plugin, int ranks)
      : group_(ranks),
        manifest_(manifest_for(plugin, ranks)),
        shared_(std::make_shared<SharedManifest>(manifest_, encode_manifest(manifest_))) {}

  uint64_t map_hosts() {
    return play_ranks(group_.size(), [&](Group& group) {
      HostMap hosts(group, name_of_host(group.rank() / kRanksPerHost));
      if (group.leads()) hosts_ = std::make_unique<HostMap>(std::move(hosts));
    });
  }

  /// What every rank does at a commit.
  std::string place() {
    return seconds_of([&] {
      plan_ = plan_copies(manifest_.files, *hosts_, kCopies, plan_copies(manifest_.files, *hosts_, kCopies));
      routes_of_rank(plan_, 0, Store::local().sharing_threshold());
    });
  }

  /// The most that one rank sends at a commit, which is the files that it has written.
  uint64_t most_bytes_copied() const {
    std::vector<uint64_t> served(group_.size());
    for (const auto& [file, receivers] : plan_) served[file.rank] += file.size * receivers.size();
    return std::ranges::max(served);
  }

  /// The hosts come back in the opposite order, and the last is empty.
  void lose_a_host() {
    files_of_host_.resize(hosts_->count());
    holders_.resize(plan_.size());
    for (size_t i = 0; i < plan_.size(); ++i) {
      for (const int rank : {plan_[i].file.rank, plan_[i].receivers.at(0)}) {
        if (hosts_->host_of(rank) == 0) continue;
        holders_[i].push_back(hosts_->count() - 1 - hosts_->host_of(rank));
        files_of_host_[holders_[i].back()].push_back(shared_->files[i]);
      }
      std::ranges::sort(holders_[i]);
    }
  }

  uint64_t report() {
    return play_replies(report_, 0, [&](Group& /*group*/, int host, const FileSizes& files) {
      if (files.empty()) return Reply();
      return Reply{.parts = {{kStream, manifest_.name, commit_id(manifest_), "", fingerprint_of(host, files), host}},
                   .names = {manifest_.name, "latest"}};
    });
  }

  uint64_t count_the_copies() {
    return play_replies(counted_, 0, [&](Group& group, int host, const FileSizes& files) {
      const FileSizes& all = shared_->files;
      return count_copies({group, all.size(), host, hosts_->ranks_on(host), indexes_in(all, files)}, kCopies);
    });
  }

  uint64_t find_room() {
    const size_t most_hosts = hosts_for_lost_copies({.scarce = counted_.scarce}, kCopies);
    return play_replies(room_, most_hosts, [&](Group& group, int host, const FileSizes& files) {
      uint64_t load = 0;
      for (const auto& [name, size] : files) load += weight_of_file(size);
      return group.rank() % kRanksPerHost == 0 ? Reply{.loads = {{load, host}}} : Reply();
    });
  }

  /// As a load does, for state that all ranks need or that only one does.
  uint64_t find_replicas() const {
    return play_ranks(group_.size(), [&](Group& group) {
      ranks_with(group, manifest_.plugin == "ddp_full" ? "" : std::to_string(group.rank()));
    });
  }

  /// What rank 0 does, from the hosts' report to the order that shows the checkpoint.
  std::string plan_recovery() {
    const auto fetch = [&](const Part& /*part*/) {
      return FetchedManifest{
          std::make_shared<SharedManifest>(decode_manifest(shared_->text, "cairn.json"), shared_->text)};
    };
    return seconds_of([&] {
      Spread checkpoint = join_parts(report_.parts, fetch, [](const std::string& id) { return Path(id); }).at(0);
      carry_out(order_about(Order::Type::count_copies, checkpoint));
      checkpoint.scarce = counted_.scarce;
      if (!checkpoint.is_whole()) fail(Kind::failed, "the checkpoint has not survived");
      checkpoint.scarce = place_lost_copies(checkpoint, kCopies, room_.loads, hosts_->count());
      order_ = encode_order(order_about(Order::Type::show, checkpoint));
    });
  }

  /// What every rank does with that order. A rank with the index is played, since the others wait for its bytes.
  std::string show() {
    return seconds_of([&] {
      Order order = decode_order(order_);
      for (size_t i = 0; i < manifest_.files.size(); ++i) {
        if (!may_be_index(manifest_.files[i])) continue;
        std::erase_if(order.scarce, [&](const ScarceFile& file) { return file.index == i; });
        order.scarce.push_back({i, {0}});
      }
      carry_out(order);
    });
  }

  /// Each byte has one reader. A shard's is its own rank, and the files of replicas are dealt out to the first team,
  /// though a real share may end within a file. No reader has a file on its own host.
  uint64_t most_bytes_restored() const {
    std::vector<uint64_t> served(group_.size());
    for (size_t i = 0; i < manifest_.files.size(); ++i) {
      const FileRecord& file = manifest_.files[i];
      const bool is_replicated = manifest_.plugin == "ddp_full" && file.name.ends_with(".safetensors");
      const int reader = is_replicated ? file.rank % static_cast<int>(RelaySettings().most_members) : file.rank;
      served[rank_to_ask(*hosts_, holders_[i], reader, i)] += file.size;
    }
    return std::ranges::max(served);
  }

  /// The most that a replica hands to others in a restore, as if no two shared memory.
  uint64_t most_bytes_passed_on() const {
    if (manifest_.plugin != "ddp_full") return 0;
    RankList replicas(group_.size());
    std::iota(replicas.begin(), replicas.end(), 0);
    uint64_t most = 0;
    for (const uint32_t rank : replicas) {
      const Lineup lineup = line_up(replicas, rank, RelaySettings().most_members);
      most = std::max(most, manifest_.catalog->bytes() / lineup.shares * (lineup.team.size() - 1 + lineup.fed.size()));
    }
    return most;
  }

  uint64_t manifest_bytes() const { return shared_->text.size(); }
  uint64_t bytes_beside_manifest() const { return order_.size() - shared_->text.size(); }

 private:
  /// Only a host's first rank is given its files.
  uint64_t play_replies(Reply& merged, size_t most_loads,
                        const std::function<Reply(Group&, int host, const FileSizes&)>& reply_of) const {
    return play_ranks(group_.size(), [&](Group& group) {
      const int host = hosts_->host_of(group.rank());
      const FileSizes files = group.rank() % kRanksPerHost == 0 ? files_of_host_[host] : FileSizes();
      Reply reply = merge_replies(group, reply_of(group, host, files), most_loads);
      if (group.leads()) merged = std::move(reply);
    });
  }

  void carry_out(const Order& order) {
    const Config config{.dir = "/run", .streams = {{.id = kStream, .local = {"/scratch"}}}};
    Crew crew(group_, *hosts_, FileSystem::local(), config, "run", 0);
    crew.lead([&] { crew.order(order); });
  }

  FirstOfMany group_;
  Manifest manifest_;
  std::shared_ptr<const SharedManifest> shared_;
  std::unique_ptr<HostMap> hosts_;
  CopyPlan plan_;
  std::vector<FileSizes> files_of_host_;
  std::vector<Holders> holders_;  ///< by file
  Reply report_;
  Reply counted_;
  Reply room_;
  std::string order_;
};

std::string cells_of(const std::vector<uint64_t>& byte_counts) {
  std::string cells;
  for (const uint64_t bytes : byte_counts) cells += fmt::format(" {} |", format_size(bytes));
  return cells + "\n";
}

}  // namespace

void measure_local_streams() {
  std::string times =
      "| Plugin | Ranks | Placing, s | Planning the recovery, s | Finding the files, s |\n"
      "| --- | --- | --- | --- | --- |\n";
  std::string data =
      "| Plugin | Ranks | Sent at a commit | Served at a restore | Passed on | Manifest |\n"
      "| --- | --- | --- | --- | --- | --- |\n";
  std::string messages =
      "| Plugin | Ranks | Host map | Report | Directory | Finding room | Lost files | Replicas | Letters |\n"
      "| --- | --- | --- | --- | --- | --- | --- | --- | --- |\n";
  for (const char* plugin : {"zero_sharded", "ddp_full"}) {
    for (const int ranks : {64, 1024, 16384}) {
      const std::string row = fmt::format("| `{}` | {} |", plugin, ranks);
      Simulation job(plugin, ranks);
      std::vector<uint64_t> traffic{job.map_hosts()};
      const std::string placing = job.place();
      job.lose_a_host();
      traffic.insert(traffic.end(), {job.report(), job.count_the_copies(), job.find_room()});
      const std::string planning = job.plan_recovery();
      traffic.insert(traffic.end(), {job.bytes_beside_manifest(), job.find_replicas(), traffic_of_letters(ranks)});
      times += fmt::format("{} {} | {} | {} |\n", row, placing, planning, job.show());
      data += row + cells_of({job.most_bytes_copied(), job.most_bytes_restored(), job.most_bytes_passed_on(),
                              job.manifest_bytes()});
      messages += row + cells_of(traffic);
    }
  }
  fmt::print("\n{}\n{}\n{}\n", times, data, messages);
}

}  // namespace cairn
