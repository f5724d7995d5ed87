#include "repository/hosts/inventory.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "config/name_template.h"
#include "plugin/folder_tables.h"
#include "repository/layout.h"

namespace cairn {
namespace {

bool is_same_entry(const Listed& a, const Listed& b) {
  return a.path == b.path && (a.summary && b.summary ? is_same_commit(*a.summary, *b.summary) : a.summary == b.summary);
}

bool has_name_of_a_save(const Listed& checkpoint, const Stream& stream) {
  const auto without_digits = [](std::string name) {
    std::erase_if(name, [](char letter) { return letter >= '0' && letter <= '9'; });
    return name;
  };
  return without_digits(name_without_number(checkpoint.name())) == without_digits(checkpoint_name(stream.name, {}));
}

}  // namespace

const Spread* Inventory::find(const Listed& checkpoint) const {
  const auto found =
      std::ranges::find_if(holdings_, [&](const Spread& one) { return is_same_entry(one.listed, checkpoint); });
  return found != holdings_.end() ? &*found : nullptr;
}

bool Inventory::has_manifest_at(const Path& path) const {
  return std::ranges::any_of(holdings_, [&](const Spread& one) { return one.manifest && one.listed.path == path; });
}

bool Inventory::is_taken(const std::string& stream, const std::string& name) const {
  return taken_names_.contains(Path(stream) / name);
}

bool Inventory::is_this_folders(const Spread& checkpoint) const {
  if (!checkpoint.manifest || site_.folder.path.empty()) return true;
  return checkpoint.manifest->summary->folder.is_or_has_path_of(site_.folder);
}

/// One that a user has copied or renamed is the user's.
bool Inventory::is_leftover(const Spread& checkpoint) const {
  if (!job_ || !is_this_folders(checkpoint)) return false;
  if (!checkpoint.manifest) return has_name_of_a_save(checkpoint.listed, crew_.stream(checkpoint.listed.stream()));
  return checkpoint.listed.in_place() && !(checkpoint.is_whole() && job_->may_prune(checkpoint.listed));
}

void Inventory::set_job(JobState job) {
  job_ = std::move(job);
  list_again();
}

bool Inventory::take_report(const Reply& report) {
  std::vector<Spread> found = join_parts(report.parts, std::bind_front(&Inventory::manifest_of, this),
                                         std::bind_front(&Crew::folder_of, &crew_));
  for (Spread& checkpoint : found) count_copies(checkpoint);
  holdings_ = std::move(found);
  std::erase_if(manifests_,
                [&](const auto& known) { return std::ranges::count(holdings_, known.first, &Spread::commit) == 0; });
  taken_names_ = report.names;
  const std::vector<Listed> before = listed_;
  list_again();
  return !std::ranges::equal(before, listed_, is_same_entry);
}

void Inventory::count_copies(Spread& checkpoint) {
  if (!checkpoint.manifest) return;
  if (const Spread* const known = find(checkpoint.listed);
      known != nullptr && known->fingerprint == checkpoint.fingerprint) {
    checkpoint.copies = known->copies;
    checkpoint.scarce = known->scarce;
    return;
  }
  Reply counted = crew_.order(order_about(Order::Type::count_copies, checkpoint));
  checkpoint.copies = counted.copies;
  checkpoint.scarce = std::move(counted.scarce);
}

void Inventory::add(Spread checkpoint) {
  manifests_[checkpoint.commit] = checkpoint.manifest;
  holdings_.push_back(std::move(checkpoint));
  list_again();
}

void Inventory::erase(const Listed& checkpoint, bool its_folder_stays) {
  std::erase_if(holdings_, [&](const Spread& one) { return is_same_entry(one.listed, checkpoint); });
  const auto has_its_path = [&](const Spread& one) { return one.listed.path == checkpoint.path; };
  if (!its_folder_stays && std::ranges::none_of(holdings_, has_its_path)) taken_names_.erase(checkpoint.short_name());
  list_again();
}

/// It asks each host twice, since that has just read the manifest well, and no other may have it.
FetchedManifest Inventory::manifest_of(const Part& part) {
  if (const auto known = manifests_.find(part.commit); known != manifests_.end()) return {known->second};
  int hosts_without = 0;
  for (int host = part.first_host; host < crew_.hosts().count() && hosts_without < part.hosts; ++host) {
    FetchedManifest fetched = fetch_manifest(host, part);
    if (fetched.hosts_without > 0) fetched = fetch_manifest(host, part);
    if (fetched.manifest) return {manifests_[part.commit] = fetched.manifest, hosts_without};
    hosts_without += fetched.hosts_without;
  }
  return {nullptr, hosts_without};
}

/// A host that has not reported the part gives no manifest, but does not count as being without one.
FetchedManifest Inventory::fetch_manifest(int host, const Part& part) {
  try {
    Order order{Order::Type::send_manifest, part.stream, part.name, part.commit};
    order.host = host;
    Reply reply = crew_.order(order);
    if (!reply.has_it) return {};
    const Manifest manifest = decode_manifest(reply.text, crew_.folder_of(part.stream) / part.name / kManifestName);
    return {std::make_shared<SharedManifest>(manifest, std::move(reply.text))};
  } catch (const Error& error) {
    // A disk that fails is no damage, and to go on without it is for `on_error` to allow.
    const bool may_go_on = crew_.stream(part.stream).on_error != OnError::stop;
    if (error.kind() != Kind::damaged && (error.kind() != Kind::io || !may_go_on)) throw;
    log::warning("{}", error.what());
    return {nullptr, 1};
  }
}

void Inventory::list_again() {
  listed_.clear();
  for (const Spread& one : holdings_) {
    const bool counts = one.manifest ? one.is_whole() : !has_manifest_at(one.listed.path);
    if (counts && is_this_folders(one) && !is_leftover(one)) listed_.push_back(one.listed);
  }
}

}  // namespace cairn
