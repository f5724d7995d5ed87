#include "repository/hosts/hosts_repository.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/try_to.h"
#include "policy/sharing.h"
#include "repository/layout.h"

namespace cairn {
namespace {

Condition joint_condition(Reply reply) {
  if (!reply.has_it) reply.condition.is_changed = true;
  return std::move(reply.condition);
}

std::vector<std::string> commits_in(const Reply& report) {
  std::vector<std::string> commits(report.parts.size());
  std::ranges::transform(report.parts, commits.begin(), &Part::commit);
  return commits;
}

/// The name of the checkpoint whose copies a save may share, or nothing.
std::string source_of_sharing(std::vector<Listed> listed, const Stream& stream, int64_t step) {
  std::erase_if(listed, [&](const Listed& one) { return !one.in_place() || one.stream() != stream.id; });
  const std::optional<size_t> source = choose_sharing(listed, stream.keep, step).source;
  return stream.share && source ? listed[*source].name() : "";
}

}  // namespace

/// For the orders that a host may fail without ending the job. The next save then begins by settling.
Reply HostsRepository::give(const Order& order) {
  Reply reply = crew_.order(order);
  if (reply.has_failed) is_settled_ = false;
  return reply;
}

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
  is_settled_ = true;
  try {
    if (!stream.empty()) {
      give({Order::Type::lease, stream});
      // A host that cannot report would count as empty at the next start, whatever it has taken.
      give({Order::Type::report, stream});
    }
    give({Order::Type::lease});
    Reply report = give({Order::Type::report});
    if (report.has_prepared_drafts) {
      give({.type = Order::Type::settle, .commits = commits_in(report)});
      report = give({Order::Type::report});
    }
    if (inventory_.take_report(report)) has_news_ = true;
  } catch (...) {
    is_settled_ = false;
    throw;
  }
}

void HostsRepository::take_stock() {
  if (inventory_.take_report(give({Order::Type::report}))) has_news_ = true;
}

bool HostsRepository::refresh(const std::vector<Listed>& /*recheck*/) {
  take_stock();
  return std::exchange(has_news_, false);
}

Occupant HostsRepository::look_up(const std::string& stream, const std::string& name) {
  for (const Listed& one : list() | std::views::reverse) {
    if (one.stream() == stream && is_name_or_numbered(one.name(), name)) return {Occupant::Type::checkpoint, one};
  }
  const Path path = crew_.folder_of(stream) / name;
  return {Occupant::Type::nothing, {path, path, true}};
}

/// The hosts find a checkpoint's files in their last report, which may be from before its commit.
const Spread* HostsRepository::find_reported(const Listed& checkpoint) {
  const Spread* const found = inventory_.find(checkpoint);
  if (found != nullptr && found->manifest && found->commits.empty()) take_stock();
  return inventory_.find(checkpoint);
}

Location HostsRepository::open(const Listed& checkpoint) {
  // The caller may have it from list(), which a report changes.
  Location location{crew_.store(), checkpoint.path};
  const Spread* const found = find_reported(Listed(checkpoint));
  if (found != nullptr && found->manifest) crew_.order(order_about(Order::Type::show, *found));
  return location;
}

void HostsRepository::open_draft(const Location& draft, Manifest manifest) {
  finish_manifest(manifest, draft.path.filename());
  Order order = order_about(Order::Type::show, draft);
  order.manifest = encode_manifest(manifest);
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
  const bool may_be_prepared = !is_settled_;
  // Whatever has made the save fail may have taken a host's folder too.
  is_settled_ = false;
  crew_.order(order_about(Order::Type::abandon, draft));
  if (may_be_prepared) settle("");
}

Listed HostsRepository::commit(const Location& draft, const std::string& stream, const std::string& name,
                               Manifest& manifest) {
  int number = 1;
  while (inventory_.is_taken(stream, numbered_name(name, number))) ++number;
  finish_manifest(manifest, numbered_name(name, number));
  const Path path = crew_.folder_of(stream) / manifest.name;
  const auto shared = std::make_shared<SharedManifest>(manifest, encode_manifest(manifest));
  Spread checkpoint{{path, path, true, shared->summary}, commit_id(manifest), shared, crew_.hosts().count()};

  Order order = order_about(Order::Type::prepare, draft);
  order.manifest = shared->text;
  order.earlier = source_of_sharing(list(), crew_.stream(stream), manifest.progress.step);
  inventory_.take_name(checkpoint.listed);
  const Reply prepared = prepare_and_commit(order, manifest.name);

  checkpoint.fingerprint = prepared.parts.at(0).fingerprint;
  checkpoint.copies = prepared.copies;
  inventory_.add(checkpoint);
  return checkpoint.listed;
}

/// The two steps that part_commit.h describes. After a failure, abandon() completes or undoes them. Gives the reply to
/// the first.
Reply HostsRepository::prepare_and_commit(const Order& prepare, const std::string& name) {
  const bool was_settled = std::exchange(is_settled_, false);
  Reply prepared = crew_.order(prepare);
  crew_.order({.type = Order::Type::commit, .stream = prepare.stream, .name = name, .draft = prepare.draft});
  is_settled_ = was_settled;
  return prepared;
}

void HostsRepository::set_alias(const std::string& stream, const std::string& alias, const std::string& name) {
  try_to("set an alias",
         [&] { crew_.order({.type = Order::Type::set_alias, .stream = stream, .name = name, .text = alias}); });
}

Listed HostsRepository::mark(const Listed& occupant, const std::string& mark) {
  Listed marked = occupant;
  marked.real_path = marked.path = unused_name(
      occupant.path, mark, [&](const Path& path) { return inventory_.is_taken(occupant.stream(), path.filename()); });
  Order order = order_about(Order::Type::mark, occupant);
  order.text = marked.name().substr(occupant.name().size() + 1);
  crew_.order(order);
  inventory_.take_report(give({Order::Type::report}));
  return marked;
}

Path HostsRepository::move_out(const Listed& checkpoint, const std::vector<std::string>& /*users_files*/) {
  const Reply reply = crew_.order(order_about(Order::Type::move_out, checkpoint));
  return reply.text.empty() ? checkpoint.path : Path(reply.text);
}

Condition HostsRepository::remove(const Listed& checkpoint) { return delete_parts(Order::Type::remove, checkpoint); }

/// A part that is write-protected on one host would be of no use without the others, so all are asked first.
Condition HostsRepository::delete_parts(Order::Type type, const Listed& checkpoint) {
  if (checkpoint.summary) {
    if (Condition condition = inspect(checkpoint); !condition.allows_removal()) return condition;
  }
  Condition condition = joint_condition(crew_.order(order_about(type, checkpoint)));
  if (condition.allows_removal()) inventory_.erase(checkpoint, !condition.users_files.empty());
  return condition;
}

}  // namespace cairn
