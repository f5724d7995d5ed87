// Places the copies of a 70B-parameter checkpoint, and plans its recovery, for up to 16,384 ranks. It is a simulation:
// one process runs the real code, and no file exists.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/checksum.h"
#include "base/clock.h"
#include "base/fail.h"
#include "base/text.h"
#include "benchmarks/benchmarks.h"
#include "benchmarks/llama.h"
#include "benchmarks/played_ranks.h"
#include "load/replicas.h"
#include "repository/hosts/crew.h"
#include "repository/hosts/holdings.h"
#include "store/file_system.h"

namespace cairn {
namespace {

constexpr int kRanksPerHost = 8;
constexpr size_t kCopies = 2;
constexpr const char* kStream = "fast";

std::string name_of_host(int host) { return fmt::format("host{}", host); }

/// Rank 0 of a job whose other ranks have nothing to say but their hosts' names.
class FirstOfMany final : public Group {
 public:
  explicit FirstOfMany(int ranks) : names_(ranks) {
    for (int rank = 0; rank < ranks; ++rank) names_[rank] = checksum(name_of_host(rank / kRanksPerHost));
  }

  int rank() const override { return 0; }
  int size() const override { return static_cast<int>(names_.size()); }
  void sum(std::span<uint64_t> words) override {
    if (words.size() == names_.size()) std::ranges::copy(names_, words.begin());
  }
  void broadcast(std::span<std::byte> /*bytes*/, int /*root*/) override {}
  void exchange(std::span<const Transfer> /*sends*/, std::span<const Transfer> /*receives*/) override {}

 private:
  std::vector<uint64_t> names_;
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

/// The most bytes that a rank sends in a round in which each asks another for a piece of a file.
uint64_t most_bytes_of_letters(int ranks) {
  std::vector<int> asked(ranks);
  std::iota(asked.begin(), asked.end(), 0);
  std::ranges::shuffle(asked, std::mt19937(1));  // NOLINT(bugprone-random-generator-seed): the same every time
  int delivered = 0;
  const std::vector<uint64_t> sent = play_ranks(ranks, [&](Group& group) {
    uint64_t flags = 0;
    for (const Letter& letter : deliver_letters(group, {{asked[group.rank()], std::string(150, 'x')}}, flags)) {
      delivered += asked[letter.peer] == group.rank() ? 1 : 0;
    }
  });
  if (delivered != ranks) fail(Kind::failed, "only {} of {} letters have arrived", delivered, ranks);
  return std::ranges::max(sent);
}

/// One checkpoint, from its commit to the start of a job in which one host is new. Its steps come in that order.
class Simulation {
 public:
  Simulation(const std::string& plugin, int ranks)
      : group_(ranks),
        hosts_(group_, name_of_host(0)),
        manifest_(manifest_for(plugin, ranks)),
        shared_(std::make_shared<SharedManifest>(manifest_, encode_manifest(manifest_))) {}

  std::string place() {
    return seconds_of([&] {
      const HostMap hosts(group_, name_of_host(0));
      checkpoint_ = {.commit = commit_id(manifest_), .manifest = shared_};
      for (const FileRecord& file : manifest_.files) checkpoint_.holders.push_back({hosts.host_of(file.rank)});
      receivers_ = place_first_copies(checkpoint_, kCopies, hosts.count());
    });
  }

  /// The most that one rank sends at a commit, where each serves the files that it has written.
  uint64_t most_bytes_copied() const {
    std::vector<uint64_t> served(group_.size());
    for (size_t i = 0; i < manifest_.files.size(); ++i) {
      served[manifest_.files[i].rank] += manifest_.files[i].size * receivers_[i].size();
    }
    return std::ranges::max(served);
  }

  /// The hosts come back in the opposite order, and the last is empty.
  void lose_a_host() {
    std::vector<Reply> replies(hosts_.count());
    for (Reply& reply : replies) reply.parts = {{kStream, manifest_.name, checkpoint_.commit}};
    for (size_t i = 0; i < receivers_.size(); ++i) {
      for (const int host : {checkpoint_.holders[i].at(0), receivers_[i].at(0)}) {
        replies[hosts_.count() - 1 - host].parts[0].files.push_back(shared_->files[i]);
      }
    }
    replies.back() = {};
    std::ranges::transform(replies, std::back_inserter(reports_), encode_reply);
  }

  /// What rank 0 does, from the hosts' reports to the order that shows the checkpoint.
  std::string plan_recovery() {
    const auto fetch = [&, known = std::shared_ptr<const SharedManifest>()](int /*host*/, const Part&) mutable {
      if (!known) known = std::make_shared<SharedManifest>(decode_manifest(shared_->text, "cairn.json"), shared_->text);
      return known;
    };
    return seconds_of([&] {
      std::vector<Reply> replies(reports_.size());
      std::ranges::transform(reports_, replies.begin(), decode_reply);
      checkpoint_ = join_parts(replies, fetch, [](const std::string& stream) { return Path(stream); }).at(0);
      if (!checkpoint_.is_whole()) fail(Kind::failed, "the checkpoint has not survived");
      receivers_ = place_lost_copies(checkpoint_, kCopies, hosts_.count());
      order_ = encode_order({.type = Order::Type::show,
                             .stream = kStream,
                             .name = manifest_.name,
                             .manifest = shared_->text,
                             .holders = checkpoint_.holders});
    });
  }

  /// What every rank does with that order. A rank with the index is played, since the others wait for its bytes.
  std::string show() {
    const Config config{.dir = "/run", .streams = {{.id = kStream, .local = {"/scratch"}}}};
    Crew crew(group_, hosts_, FileSystem::local(), config, "run", 0);
    return seconds_of([&] {
      Order order = decode_order(order_);
      for (size_t i = 0; i < manifest_.files.size(); ++i) {
        if (may_be_index(manifest_.files[i])) order.holders[i] = {0};
      }
      crew.lead([&] { crew.order(order); });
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
      served[rank_to_ask(hosts_, checkpoint_.holders[i], reader, i)] += file.size;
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
  uint64_t holders_bytes() const { return order_.size() - shared_->text.size(); }
  uint64_t report_bytes() const {
    return std::transform_reduce(reports_.begin(), reports_.end(), uint64_t{0}, std::plus(),
                                 [](const std::string& report) { return report.size(); });
  }

 private:
  FirstOfMany group_;
  HostMap hosts_;
  Manifest manifest_;
  std::shared_ptr<const SharedManifest> shared_;
  Spread checkpoint_;
  std::vector<Holders> receivers_;
  std::vector<std::string> reports_;
  std::string order_;
};

}  // namespace

void measure_local_streams() {
  std::string times =
      "| Plugin | Ranks | Placing, s | Planning the recovery, s | Finding the files, s |\n"
      "| --- | --- | --- | --- | --- |\n";
  std::string traffic =
      "| Plugin | Ranks | Served at a commit | At a restore | Passed on | Manifest | Holders | Reports | Table | "
      "Letters |\n"
      "| --- | --- | --- | --- | --- | --- | --- | --- | --- | --- |\n";
  for (const char* plugin : {"zero_sharded", "ddp_full"}) {
    for (const int ranks : {64, 1024, 16384}) {
      Simulation job(plugin, ranks);
      const std::string placing = job.place();
      const uint64_t copied = job.most_bytes_copied();
      job.lose_a_host();
      const std::string planning = job.plan_recovery();
      times += fmt::format("| `{}` | {} | {} | {} | {} |\n", plugin, ranks, placing, planning, job.show());
      traffic += fmt::format("| `{}` | {} |", plugin, ranks);
      for (const uint64_t bytes :
           {copied, job.most_bytes_restored(), job.most_bytes_passed_on(), job.manifest_bytes(), job.holders_bytes(),
            job.report_bytes(), ranks * sizeof(uint64_t), most_bytes_of_letters(ranks)}) {
        traffic += fmt::format(" {} |", format_size(bytes));
      }
      traffic += "\n";
    }
  }
  fmt::print("\n{}\n{}\n", times, traffic);
}

}  // namespace cairn
