// What a HostsRepository does besides a Repository's calls: it keeps each file's number of copies up, and deletes what
// no job will go on from.
#include <algorithm>
#include <ranges>

#include "base/checksum.h"
#include "base/try_to.h"
#include "repository/hosts/hosts_repository.h"

namespace cairn {
namespace {

uint64_t bytes_to_send(const SharedManifest& manifest, const std::vector<ScarceFile>& files) {
  uint64_t bytes = 0;
  for (const ScarceFile& file : files) bytes += file.receivers.size() * manifest.files[file.index].second;
  return bytes;
}

}  // namespace

bool HostsRepository::drop_bad_copies(const Listed& checkpoint) {
  const Spread* const found = inventory_.find(checkpoint);
  if (found == nullptr || !found->manifest) return false;
  const uint64_t before = found->copies;
  // A host whose disk fails here will fail to report too, and then counts as empty if `on_error` allows that.
  try_to("check a checkpoint's copies", [&] { crew_.order(order_about(Order::Type::verify, *found)); });
  take_stock();
  const Spread* const now = inventory_.find(checkpoint);
  return (now != nullptr ? now->copies : 0) < before;
}

uint64_t HostsRepository::restore_copies(const Listed& checkpoint) {
  const std::string stream = checkpoint.stream();
  if (!is_settled_) settle(stream);
  const Spread* const found = inventory_.find(checkpoint);
  if (found == nullptr || !found->is_whole()) return 0;
  const bool lacks_copies = !found->scarce.empty();
  if (!lacks_copies && found->hosts_with_manifest == crew_.hosts().count()) return 0;
  // The other would have to make way, although the hosts that have the rest of it may yet come back.
  const auto has_its_name = [&](const Spread& other) {
    return other.manifest && other.listed.path == checkpoint.path && other.commit != found->commit;
  };
  if (std::ranges::any_of(holdings(), has_its_name)) {
    if (lacks_copies)
      log::warning("{} lacks copies, which are not made again, since some hosts have another checkpoint of that name",
                   checkpoint.path.string());
    return 0;
  }

  Order order = order_about(Order::Type::prepare, *found);
  order.draft = unique_token();
  if (lacks_copies) {
    const size_t copies = crew_.stream(stream).local.copies;
    Order question = order_about(Order::Type::find_room, *found);
    question.most_hosts = hosts_for_lost_copies(*found, copies);
    order.scarce = place_lost_copies(*found, copies, crew_.order(question).loads, crew_.hosts().count());
  }
  const uint64_t bytes = bytes_to_send(*found->manifest, order.scarce);
  try {
    prepare_and_commit(order, order.name);
  } catch (const Error&) {
    try_to("tidy up", [&] { abandon(begin(stream, order.draft)); });
    throw;
  }
  take_stock();
  return bytes;
}

void HostsRepository::discard_leftovers(int64_t sequence) {
  if (!is_settled_) return;
  const auto is_due = [&](const Listed& leftover) {
    if (leftover.summary) return leftover.summary->sequence < sequence;
    // Beside a damaged manifest may be copies of the checkpoint that other hosts have under that name.
    return sequence > inventory_.job().sequence && !inventory_.has_manifest_at(leftover.path);
  };
  // Deleting changes the list, so this goes through a copy. Backwards, so that damaged manifests come last.
  const std::vector<Spread> all = holdings();
  for (const Spread& one : all | std::views::reverse) {
    const Listed& leftover = one.listed;
    if (!inventory_.is_leftover(one) || !is_due(leftover)) continue;
    const std::string key = leftover.path.string() + one.commit;
    if (undeletable_.contains(key)) continue;
    try_to("delete a leftover", [&] {
      if (delete_parts(Order::Type::discard, leftover).allows_removal()) {
        log::info("deleted what the hosts had of {}, which this run does not go on from", leftover.path.string());
      } else {
        undeletable_.insert(key);
      }
    });
  }
}

std::vector<std::string> HostsRepository::clear() {
  settle("");
  const JobState& job = inventory_.job();
  for (const Spread& one : std::vector(holdings())) {
    const bool is_jobs =
        is_this_folders(one) && one.manifest && job.may_prune(one.listed) && job.doubt_about(one.listed, site_).empty();
    if (is_jobs || inventory_.is_leftover(one)) delete_parts(Order::Type::discard, one.listed);
  }
  has_news_ = true;
  is_settled_ = false;
  crew_.order({Order::Type::clean_up});
  std::vector<std::string> left;
  left.reserve(holdings().size());
  for (const Spread& one : holdings()) left.push_back(one.listed.path);
  return left;
}

}  // namespace cairn
