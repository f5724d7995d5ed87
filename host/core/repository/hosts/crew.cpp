#include "repository/hosts/crew.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/url.h"
#include "config/name_template.h"
#include "group/all_ranks.h"
#include "group/stall_guard.h"
#include "plugin/folder_tables.h"
#include "repository/layout.h"
#include "store/copy_files.h"
#include "store/file_system.h"

namespace cairn {
namespace {

bool has_host(const Holders& holders, int host) { return std::ranges::count(holders, host) > 0; }

/// Divides files among a host's ranks by their sizes, and gives those of one.
std::vector<FileRecord> share_of_rank(std::vector<FileRecord> files, size_t place, size_t ranks) {
  std::ranges::stable_sort(files, std::greater(), &FileRecord::size);
  std::vector<uint64_t> bytes(ranks);
  std::vector<FileRecord> share;
  for (FileRecord& file : files) {
    const auto least = std::ranges::min_element(bytes);
    *least += file.size;
    if (static_cast<size_t>(least - bytes.begin()) == place) share.push_back(std::move(file));
  }
  return share;
}

}  // namespace

int rank_to_ask(const HostMap& hosts, const Holders& holders, int reader, size_t file) {
  const size_t choice = reader + file;
  const std::vector<uint32_t>& ranks = hosts.ranks_on(holders[choice % holders.size()]);
  return static_cast<int>(ranks[choice / holders.size() % ranks.size()]);
}

Crew::Crew(Group& group, const HostMap& hosts, Store& disk, const Config& config, const std::string& run_id,
           double patience)
    : group_(group),
      hosts_(hosts),
      disk_(disk),
      timeout_(config.timeout),
      record_{hosts.own_name(), normal_path(run_folder_of(config)), broadcast(group, unique_token())},
      store_(disk, group, config.timeout) {
  std::map<Path, std::vector<Stream>> streams_by_root;
  for (const Stream& stream : config.streams) {
    if (!is_local(stream)) continue;
    const Path here = local_folder_of(stream, config, hosts.own_name()) / run_id;
    const Root& root = roots_[stream.id] = {broadcast(group, here), here};
    store_.add_root(root.on_first_host, here);
    streams_.push_back(stream);
    streams_by_root[here].push_back(stream);
  }
  if (hosts.place_on_host() > 0) return;
  for (auto& [root, streams] : streams_by_root) {
    folders_.emplace_back(file_system_at(disk, root), Config{.streams = std::move(streams), .origins = config.origins},
                          root, record_, patience);
  }
}

void Crew::lead(const std::function<void()>& work) {
  std::optional<Error> failure;
  if (group_.leads()) {
    failure = failure_of(work);
    broadcast(group_, "");
  } else {
    // Rank 0 hears of an order's failure too, and decides what follows. If it is gone, the next broadcast throws.
    for (std::string text; !(text = broadcast(group_, "")).empty();) failure_of([&] { carry_out(decode_order(text)); });
  }
  if (!any_rank(group_, failure.has_value())) return;
  run_on_rank_zero(group_, timeout_, [&] { throw Error(*failure); });
}

std::vector<Reply> Crew::order(const Order& order) {
  broadcast(group_, encode_order(order));
  return carry_out(order);
}

std::vector<Reply> Crew::carry_out(const Order& order) {
  store_.hide();
  Reply reply;
  if (order.type == Order::Type::show) {
    std::vector<FileRecord> files;
    run_briefly_on_all_ranks(group_, [&] { files = show(order).files; });
    store_.broadcast_indexes(files);
  } else if (order.type == Order::Type::prepare) {
    prepare(order);
  } else {
    on_this_host([&] {
      if (order.type == Order::Type::check_folders) return check_folders();
      if (order.type == Order::Type::send_manifest && order.host != hosts_.own()) return;
      for (HostFolder& folder : folders_) {
        if (order.stream.empty() || folder.has_stream(order.stream)) folder.carry_out(order, reply);
      }
    });
  }

  std::vector<Reply> replies(group_.leads() ? hosts_.count() : 0);
  const std::string text = encode_reply(reply);
  const bool has_news = text != encode_reply({});
  if (!any_rank(group_, has_news)) return replies;
  const std::vector<std::string> texts = gather(group_, has_news ? text : "");
  for (int host = 0; host < std::ssize(replies); ++host) {
    const std::string& its_text = texts[hosts_.ranks_on(host).front()];
    if (!its_text.empty()) replies[host] = decode_reply(its_text);
  }
  return replies;
}

/// Collective.
void Crew::on_this_host(const std::function<void()>& work) const {
  run_on_all_ranks(group_, timeout_, [&](const Cancelled& /*cancelled*/) {
    const std::optional<Error> failure = failure_of(work);
    if (failure) fail(failure->kind(), "on host {}, {}", hosts_.own_name(), failure->what());
  });
}

void Crew::read_together(const std::function<void()>& work) {
  std::optional<Error> failure;
  serve_during([&] {
    const StallGuard guard(timeout_);
    failure = failure_of(work);
  });
  run_briefly_on_all_ranks(group_, [&] {
    if (failure) fail(failure->kind(), "on host {}, {}", hosts_.own_name(), failure->what());
  });
}

void Crew::check_folders() const {
  for (const auto& [stream, root] : roots_) {
    std::optional<HostRecord> found;
    // A disk that fails says nothing of the config, and the saves will report it.
    if (const std::optional<Error> failure = failure_of([&] { found = read_host_record(disk_, root.here); })) {
      log::debug("{}", failure->what());
      continue;
    }
    if (!found || found->token != record_.token) {
      fail(Kind::usage,
           "the ranks do not all see the same {}. If they are on different machines or in different containers, give "
           "each of those a name of its own in CAIRN_HOST.",
           root.here.string());
    }
    if (found->host != record_.host) {
      fail(Kind::usage,
           "{} is the folder of host {} too. Name a disk of each host's own in local.dir, or put {{host}} in it.",
           root.here.string(), found->host);
    }
  }
}

Path Crew::source_of(const Order& order) const {
  const Path folder = folder_of(order.stream);
  return order.name.empty() ? staging_path(folder, order.draft) : folder / order.name;
}

Manifest Crew::show(const Order& order) {
  const Path source = source_of(order);
  Manifest manifest = decode_manifest(order.manifest, source / kManifestName);
  SpreadStore::FilesElsewhere elsewhere;
  for (size_t i = 0; i < manifest.files.size(); ++i) {
    const Holders& holders = order.holders.at(i);
    if (holders.empty() || has_host(holders, hosts_.own())) continue;
    const FileRecord& file = manifest.files[i];
    const bool is_draft = order.name.empty();
    elsewhere[file.name] = {file.size, is_draft ? file.rank : rank_to_ask(hosts_, holders, group_.rank(), i)};
  }
  store_.show(source, std::move(elsewhere));
  if (!order.name.empty()) store_.show_text(std::string(kManifestName), order.manifest);
  return manifest;
}

void Crew::prepare(const Order& order) {
  const Path folder = folder_of(order.stream);
  std::vector<FileRecord> incoming;
  std::vector<FileRecord> in_draft;
  run_briefly_on_all_ranks(group_, [&] {
    const Manifest manifest = show(order);
    for (size_t i = 0; i < manifest.files.size(); ++i) {
      const bool comes_here = has_host(order.receivers.at(i), hosts_.own());
      const bool was_written_here = order.name.empty() && has_host(order.holders[i], hosts_.own());
      if (comes_here) incoming.push_back(manifest.files[i]);
      if (comes_here || was_written_here) in_draft.push_back(manifest.files[i]);
    }
  });
  read_together([&] {
    copy_files(store_, source_of(order), staging_path(folder, order.draft),
               share_of_rank(incoming, hosts_.place_on_host(), hosts_.ranks_on(hosts_.own()).size()),
               order.earlier.empty() ? Path() : folder / order.earlier);
  });
  store_.hide();
  on_this_host([&] {
    for (HostFolder& host_folder : folders_) {
      if (host_folder.has_stream(order.stream)) host_folder.prepare(order, in_draft);
    }
  });
}

}  // namespace cairn
