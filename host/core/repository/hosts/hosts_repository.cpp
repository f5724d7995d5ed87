#include "repository/hosts/hosts_repository.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/try_to.h"
#include "plugin/folder_tables.h"
#include "repository/layout.h"
#include "repository/listing.h"

namespace cairn {
namespace {

Order order_about(Order::Type type, const Listed& checkpoint) {
  return {.type = type,
          .stream = checkpoint.stream(),
          .name = checkpoint.name(),
          .commit = checkpoint.summary ? commit_id(*checkpoint.summary) : ""};
}

Order order_about(Order::Type type, const Spread& checkpoint) {
  Order order = order_about(type, checkpoint.listed);
  order.manifest = checkpoint.manifest->text;
  order.holders = checkpoint.holders;
  return order;
}

Order order_about(Order::Type type, const Location& draft) {
  return {.type = type,
          .stream = draft.path.parent_path().filename(),
          .draft = draft.path.filename().string().substr(kStagingPrefix.size())};
}

Condition joint_condition(const std::vector<Reply>& replies) {
  Condition joint{.is_changed = std::ranges::none_of(replies, &Reply::has_it)};
  std::set<std::string> users_files;
  for (const Reply& reply : replies) {
    joint.is_changed = joint.is_changed || reply.condition.is_changed;
    joint.is_write_protected = joint.is_write_protected || reply.condition.is_write_protected;
    users_files.insert(reply.condition.users_files.begin(), reply.condition.users_files.end());
  }
  joint.users_files.assign(users_files.begin(), users_files.end());
  return joint;
}

bool is_same_entry(const Listed& a, const Listed& b) {
  return a.path == b.path && (a.summary && b.summary ? is_same_commit(*a.summary, *b.summary) : a.summary == b.summary);
}

void add_receivers(Spread& checkpoint, const std::vector<Holders>& receivers) {
  for (size_t i = 0; i < receivers.size(); ++i) {
    checkpoint.holders[i].insert(checkpoint.holders[i].end(), receivers[i].begin(), receivers[i].end());
  }
}

}  // namespace

void HostsRepository::take_site() {
  site_ = {home_.site().path, home_.site().folder};
  for (const Stream& stream : crew_.streams()) site_.streams.insert(stream.id);
}

void HostsRepository::lease() {
  take_site();
  settle("");
  if (is_settled_) crew_.order({Order::Type::check_folders});
}

void HostsRepository::check_lease() {
  take_site();
  crew_.order({Order::Type::check_lease});
}

/// Has each host take the lease if it lacks that, and completes or undoes the commits that were cut short. For a save
/// in `stream`, it throws if any host cannot.
void HostsRepository::settle(const std::string& stream) {
  bool has_failed = false;
  const auto order = [&](const Order& given) {
    std::vector<Reply> replies = crew_.order(given);
    has_failed = has_failed || std::ranges::any_of(replies, &Reply::has_failed);
    return replies;
  };
  if (!stream.empty()) order({Order::Type::lease, stream});
  order({Order::Type::lease});
  std::vector<Reply> reports = order({Order::Type::report});
  if (std::ranges::any_of(reports, &Reply::has_prepared_drafts)) {
    std::set<std::string> commits;
    for (const Reply& report : reports) {
      for (const Part& part : report.parts) commits.insert(part.commit);
    }
    order({.type = Order::Type::settle, .names = {commits.begin(), commits.end()}});
    reports = order({Order::Type::report});
  }
  take_reports(reports);
  is_settled_ = !has_failed;
}

bool HostsRepository::refresh(const std::vector<Listed>& /*recheck*/) {
  take_reports(crew_.order({Order::Type::report}));
  return std::exchange(has_news_, false);
}

void HostsRepository::take_reports(const std::vector<Reply>& reports) {
  holdings_ = join_parts(reports, std::bind_front(&HostsRepository::manifest_of, this),
                         std::bind_front(&Crew::folder_of, &crew_));
  std::erase_if(manifests_,
                [&](const auto& known) { return std::ranges::count(holdings_, known.first, &Spread::commit) == 0; });
  taken_names_.clear();
  for (const Reply& report : reports) taken_names_.insert(report.names.begin(), report.names.end());
  const std::vector<Listed> before = listed_;
  list_again();
  has_news_ = has_news_ || !std::ranges::equal(before, listed_, is_same_entry);
}

std::shared_ptr<const SharedManifest> HostsRepository::manifest_of(int host, const Part& part) {
  if (const auto known = manifests_.find(part.commit); known != manifests_.end()) return known->second;
  try {
    Order order{Order::Type::send_manifest, part.stream, part.name, part.commit};
    order.host = host;
    std::string text = std::move(crew_.order(order).at(host).text);
    const Manifest manifest = decode_manifest(text, crew_.folder_of(part.stream) / part.name / kManifestName);
    return manifests_[part.commit] = std::make_shared<SharedManifest>(manifest, std::move(text));
  } catch (const Error& error) {
    // Another host may have it.
    if (error.kind() != Kind::damaged && error.kind() != Kind::io) throw;
    log::warning("{}", error.what());
    return nullptr;
  }
}

bool HostsRepository::is_this_folders(const Spread& checkpoint) const {
  if (!checkpoint.manifest || site_.folder.path.empty()) return true;
  // Some network filesystems number their inodes anew at each mount.
  const FolderId& folder = checkpoint.manifest->summary->folder;
  return folder.is(site_.folder) || folder.path == site_.folder.path;
}

/// One that a user has copied or renamed is the user's.
bool HostsRepository::is_leftover(const Spread& checkpoint) const {
  if (!job_ || !is_this_folders(checkpoint)) return false;
  if (!checkpoint.manifest) return true;
  return checkpoint.listed.in_place() && !(checkpoint.is_whole() && job_->may_prune(checkpoint.listed));
}

void HostsRepository::list_again() {
  listed_.clear();
  for (const Spread& one : holdings_) {
    const auto has_its_path = [&](const Spread& other) {
      return other.manifest && other.listed.path == one.listed.path;
    };
    const bool counts = one.manifest ? one.is_whole() : std::ranges::none_of(holdings_, has_its_path);
    if (counts && is_this_folders(one) && !is_leftover(one)) listed_.push_back(one.listed);
  }
}

const Spread* HostsRepository::find(const Listed& checkpoint) const {
  const auto found =
      std::ranges::find_if(holdings_, [&](const Spread& one) { return is_same_entry(one.listed, checkpoint); });
  return found != holdings_.end() ? &*found : nullptr;
}

const Stream& HostsRepository::stream_named(const std::string& id) const {
  return *std::ranges::find(crew_.streams(), id, &Stream::id);
}

Occupant HostsRepository::look_up(const std::string& stream, const std::string& name) {
  for (const Listed& one : listed_ | std::views::reverse) {
    if (one.stream() == stream && is_name_or_numbered(one.name(), name)) return {Occupant::Type::checkpoint, one};
  }
  const Path path = crew_.folder_of(stream) / name;
  return {Occupant::Type::nothing, {path, path, true}};
}

Location HostsRepository::open(const Listed& checkpoint) {
  const Spread* const found = find(checkpoint);
  if (found != nullptr && found->manifest) crew_.order(order_about(Order::Type::show, *found));
  return {crew_.store(), checkpoint.path};
}

/// Each file is on the host of the rank that wrote it.
Spread HostsRepository::as_written(const Path& path, const Manifest& manifest) const {
  const auto shared = std::make_shared<SharedManifest>(manifest, encode_manifest(manifest));
  Spread checkpoint{{path, path, true, shared->summary}, commit_id(manifest), shared};
  for (const FileRecord& file : manifest.files) checkpoint.holders.push_back({crew_.hosts().host_of(file.rank)});
  checkpoint.hosts_with_manifest = crew_.hosts().count();
  return checkpoint;
}

void HostsRepository::open_draft(const Location& draft, Manifest manifest) {
  finish_manifest(manifest, draft.path.filename());
  const Spread written = as_written(draft.path, manifest);
  Order order = order_about(Order::Type::show, draft);
  order.manifest = written.manifest->text;
  order.holders = written.holders;
  crew_.order(order);
}

Condition HostsRepository::inspect(const Listed& checkpoint) {
  return joint_condition(crew_.order(order_about(Order::Type::inspect, checkpoint)));
}

std::string HostsRepository::reserve(const std::string& stream, const std::string& /*name*/, const std::string& token) {
  if (!is_settled_) settle(stream);
  return token;
}

Location HostsRepository::begin(const std::string& stream, const std::string& token) {
  return {crew_.store(), staging_path(crew_.folder_of(stream), token)};
}

void HostsRepository::abandon(const Location& draft) {
  // Whatever has made the save fail may have taken a host's folder too.
  const bool may_be_prepared = !std::exchange(is_settled_, false);
  crew_.order(order_about(Order::Type::abandon, draft));
  if (may_be_prepared) settle("");
}

Listed HostsRepository::commit(const Location& draft, const std::string& stream, const std::string& name,
                               Manifest& manifest) {
  int number = 1;
  while (taken_names_.contains(Path(stream) / numbered_name(name, number))) ++number;
  finish_manifest(manifest, numbered_name(name, number));
  Spread checkpoint = as_written(crew_.folder_of(stream) / manifest.name, manifest);

  Order order = order_about(Order::Type::prepare, draft);
  order.manifest = checkpoint.manifest->text;
  order.holders = checkpoint.holders;
  order.receivers = place_first_copies(checkpoint, stream_named(stream).local.copies, crew_.hosts().count());
  for (const Listed& earlier : listed_) {
    if (earlier.stream() == stream && stream_named(stream).share) order.text = earlier.name();
  }
  const bool was_settled = std::exchange(is_settled_, false);
  taken_names_.insert(checkpoint.listed.short_name());
  crew_.order(order);
  crew_.order({.type = Order::Type::commit, .stream = stream, .name = manifest.name, .draft = order.draft});
  is_settled_ = was_settled;

  add_receivers(checkpoint, order.receivers);
  manifests_[checkpoint.commit] = checkpoint.manifest;
  holdings_.push_back(checkpoint);
  list_again();
  return checkpoint.listed;
}

void HostsRepository::set_alias(const std::string& stream, const std::string& alias, const std::string& name) {
  try_to("set an alias",
         [&] { crew_.order({.type = Order::Type::set_alias, .stream = stream, .name = name, .text = alias}); });
}

Listed HostsRepository::mark(const Listed& occupant, const std::string& mark) {
  Listed marked = occupant;
  marked.real_path = marked.path = unused_name(occupant.path, mark, [&](const Path& path) {
    return taken_names_.contains(occupant.stream() / path.filename());
  });
  Order order = order_about(Order::Type::mark, occupant);
  order.text = marked.name().substr(occupant.name().size() + 1);
  crew_.order(order);
  const bool had_news = has_news_;
  take_reports(crew_.order({Order::Type::report}));
  has_news_ = had_news;
  return marked;
}

Path HostsRepository::move_out(const Listed& checkpoint, const std::vector<std::string>& /*users_files*/) {
  for (const Reply& reply : crew_.order(order_about(Order::Type::move_out, checkpoint))) {
    if (!reply.text.empty()) return reply.text;
  }
  return checkpoint.path;
}

Condition HostsRepository::remove(const Listed& checkpoint) { return delete_parts(Order::Type::remove, checkpoint); }

/// A part that is write-protected on one host would be of no use without the others, so all are asked first.
Condition HostsRepository::delete_parts(Order::Type type, const Listed& checkpoint) {
  if (checkpoint.summary) {
    if (Condition condition = inspect(checkpoint); !condition.allows_removal()) return condition;
  }
  Condition condition = joint_condition(crew_.order(order_about(type, checkpoint)));
  if (!condition.allows_removal()) return condition;
  std::erase_if(holdings_, [&](const Spread& one) { return is_same_entry(one.listed, checkpoint); });
  const auto has_its_path = [&](const Spread& one) { return one.listed.path == checkpoint.path; };
  if (condition.users_files.empty() && std::ranges::none_of(holdings_, has_its_path)) {
    taken_names_.erase(checkpoint.short_name());
  }
  list_again();
  return condition;
}

bool HostsRepository::drop_bad_copies(const Listed& checkpoint) {
  const Spread* const found = find(checkpoint);
  if (found == nullptr || !found->manifest) return false;
  const auto copies_of = [](const Spread* one) {
    size_t count = 0;
    for (const Holders& holders : one != nullptr ? one->holders : std::vector<Holders>()) count += holders.size();
    return count;
  };
  const size_t before = copies_of(found);
  // A host whose disk fails here will fail to report too, and then counts as empty if `on_error` allows that.
  try_to("check a checkpoint's copies", [&] { crew_.order(order_about(Order::Type::verify, *found)); });
  take_reports(crew_.order({Order::Type::report}));
  return copies_of(find(checkpoint)) < before;
}

uint64_t HostsRepository::restore_copies(const Listed& checkpoint) {
  const std::string stream = checkpoint.stream();
  reserve(stream, {}, {});
  const Spread* const found = find(checkpoint);
  if (found == nullptr || !found->is_whole()) return 0;
  Order order = order_about(Order::Type::prepare, *found);
  order.draft = unique_token();
  order.receivers = place_lost_copies(*found, stream_named(stream).local.copies, crew_.hosts().count());
  uint64_t bytes = 0;
  for (size_t i = 0; i < order.receivers.size(); ++i)
    bytes += order.receivers[i].size() * found->manifest->files[i].second;
  const bool lacks_copies = !std::ranges::all_of(order.receivers, &Holders::empty);
  if (!lacks_copies && found->hosts_with_manifest == crew_.hosts().count()) return 0;

  const bool was_settled = std::exchange(is_settled_, false);
  try {
    crew_.order(order);
    crew_.order({.type = Order::Type::commit, .stream = stream, .name = order.name, .draft = order.draft});
  } catch (const Error&) {
    try_to("tidy up", [&] { abandon(begin(stream, order.draft)); });
    throw;
  }
  is_settled_ = was_settled;
  take_reports(crew_.order({Order::Type::report}));
  return bytes;
}

void HostsRepository::list_only_for(JobState job) {
  job_ = std::move(job);
  list_again();
}

void HostsRepository::discard_leftovers(int64_t sequence) {
  // Deleting changes the list, so this goes through a copy.
  for (const Spread& one : std::vector(holdings_)) {
    const Listed& leftover = one.listed;
    if (!is_leftover(one) || (leftover.summary && leftover.summary->sequence >= sequence)) continue;
    // Beside a damaged manifest may be copies of a checkpoint that is in use.
    if (!one.manifest && std::ranges::count(listed_, leftover.path, &Listed::path) > 0) continue;
    const std::string key = leftover.path.string() + one.commit;
    if (!undeletable_.insert(key).second) continue;
    try_to("delete a leftover", [&] {
      if (!delete_parts(Order::Type::discard, leftover).allows_removal()) return;
      undeletable_.erase(key);
      log::info("deleted what the hosts had of {}, which this run does not go on from", leftover.path.string());
    });
  }
}

std::vector<std::string> HostsRepository::clear() {
  settle("");
  for (const Spread& one : std::vector(holdings_)) {
    const bool is_jobs = is_this_folders(one) && one.manifest && job_.value().may_prune(one.listed) &&
                         job_->doubt_about(one.listed, site_).empty();
    if (is_jobs || is_leftover(one)) delete_parts(Order::Type::discard, one.listed);
  }
  has_news_ = true;
  is_settled_ = false;
  crew_.order({Order::Type::clean_up});
  std::vector<std::string> left;
  left.reserve(holdings_.size());
  for (const Spread& one : holdings_) left.push_back(one.listed.path);
  return left;
}

}  // namespace cairn
