#include "repository/hosts/crew.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/url.h"
#include "config/name_template.h"
#include "group/all_ranks.h"
#include "group/stall_guard.h"
#include "plugin/folder_tables.h"
#include "repository/hosts/shown_files.h"
#include "repository/layout.h"
#include "store/copy_files.h"
#include "store/file_system.h"

namespace cairn {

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
                          root, hosts.own(), record_, patience);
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

Reply Crew::order(const Order& order) {
  broadcast(group_, encode_order(order));
  return carry_out(order);
}

Reply Crew::carry_out(const Order& order) {
  store_.hide();
  Reply reply;
  if (order.type == Order::Type::count_copies) {
    reply = count_copies(make_directory(order, order.files), stream(order.stream).local.copies);
  } else if (order.type == Order::Type::find_room) {
    reply = find_room(order);
  } else if (order.type == Order::Type::show) {
    show(order);
  } else if (order.type == Order::Type::prepare) {
    reply = prepare(order);
  } else {
    on_this_host([&] {
      if (order.type == Order::Type::check_folders) return check_folders();
      for (HostFolder& folder : folders_) {
        if (order.stream.empty() || folder.has_stream(order.stream)) folder.carry_out(order, reply);
      }
    });
  }
  return merge_replies(group_, reply, order.most_hosts);
}

void Crew::write_and_send(const std::string& stream, const Path& draft, const WriteFiles& write) {
  const MirrorRoutes routes = routes_of_rank(next_plans_[stream], group_.rank(), store_.sharing_threshold());
  arrived_ = {draft, write_and_mirror(group_, timeout_, store_, draft, routes, write)};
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

/// Empty except on a host's first rank.
FileSizes Crew::files_here(const Order& order) const {
  const auto folder =
      std::ranges::find_if(folders_, [&](const HostFolder& one) { return one.has_stream(order.stream); });
  return folder != folders_.end() ? folder->reported_files(order) : FileSizes();
}

/// Collective.
FileDirectory Crew::make_directory(const Order& order, const FileSizes& files) const {
  return {group_, files.size(), hosts_.own(), hosts_.ranks_on(hosts_.own()), indexes_in(files, files_here(order))};
}

Reply Crew::find_room(const Order& order) const {
  if (hosts_.place_on_host() > 0) return {};
  uint64_t load = 0;
  for (const auto& [name, size] : files_here(order)) load += weight_of_file(size);
  return {.loads = {{load, hosts_.own()}}};
}

/// Collective.
std::vector<FileRecord> Crew::files_of_manifest(const Order& order) const {
  std::vector<FileRecord> files;
  run_briefly_on_all_ranks(group_,
                           [&] { files = decode_manifest(order.manifest, source_of(order) / kManifestName).files; });
  return files;
}

void Crew::show(const Order& order) {
  const std::vector<FileRecord> files = files_of_manifest(order);
  if (order.name.empty()) {
    store_.show(source_of(order), files_of_other_writers(files, hosts_));
  } else {
    const FileDirectory directory = make_directory(order, sizes_of(files));
    store_.show(source_of(order), files_of_other_holders(files, order.scarce, directory, hosts_, group_.rank()),
                refer_by_directory(files, directory, hosts_));
    store_.show_text(std::string(kManifestName), order.manifest);
  }
  store_.broadcast_indexes(files);
}

/// A draft's copies go where the last draft's plan says. The next plan follows this draft's sizes.
CopyPlan Crew::plan_for(const Order& order, const std::vector<FileRecord>& files) {
  if (!order.name.empty()) return plan_lost_copies(files, order.scarce, hosts_);
  const size_t copies = stream(order.stream).local.copies;
  const CopyPlan earlier = std::exchange(next_plans_[order.stream], plan_copies(files, hosts_, copies));
  return plan_copies(files, hosts_, copies, earlier);
}

/// A host's reply has the fingerprint of its draft, and counts the files in that.
Reply Crew::prepare(const Order& order) {
  const bool is_draft = order.name.empty();
  const Path folder = folder_of(order.stream);
  const Path draft = staging_path(folder, order.draft);
  const std::vector<FileRecord> files = files_of_manifest(order);
  const CopyPlan plan = plan_for(order, files);
  const auto is_here = [&](int rank) { return hosts_.host_of(rank) == hosts_.own(); };
  std::vector<FileRecord> incoming;
  std::vector<FileRecord> in_draft;
  for (size_t i = 0; i < files.size(); ++i) {
    if (std::ranges::count(plan[i].receivers, group_.rank()) > 0) incoming.push_back(files[i]);
    if (std::ranges::any_of(plan[i].receivers, is_here) || (is_draft && is_here(files[i].rank))) {
      in_draft.push_back(files[i]);
    }
  }

  Arrived arrived = std::exchange(arrived_, {});
  if (arrived.draft != draft) arrived.files.clear();
  store_.show(source_of(order), is_draft ? files_of_other_writers(files, hosts_)
                                         : scarce_files_elsewhere(files, order.scarce, hosts_, group_.rank()));
  read_together([&] {
    copy_files(store_, source_of(order), draft, incoming, order.earlier.empty() ? Path() : folder / order.earlier,
               arrived.files);
  });
  store_.hide();
  on_this_host([&] {
    for (HostFolder& host_folder : folders_) {
      if (host_folder.has_stream(order.stream)) host_folder.prepare(order, in_draft);
    }
  });
  if (hosts_.place_on_host() > 0) return {};
  return {.parts = {{.fingerprint = fingerprint_of(hosts_.own(), sizes_of(in_draft))}}, .copies = in_draft.size()};
}

}  // namespace cairn
