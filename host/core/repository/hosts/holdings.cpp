#include "repository/hosts/holdings.h"

#include <algorithm>
#include <map>

#include "repository/hosts/copy_plan.h"
#include "repository/listing.h"

namespace cairn {
namespace {

void count_files_of(const Part& part, Spread& checkpoint) {
  checkpoint.commits.push_back(part.commit);
  checkpoint.fingerprint += part.fingerprint;
}

}  // namespace

SharedManifest::SharedManifest(const Manifest& manifest, std::string encoded)
    : text(std::move(encoded)), summary(std::make_shared<Summary>(manifest)), files(sizes_of(manifest.files)) {}

std::vector<std::string> Spread::missing_files() const {
  std::vector<std::string> names;
  for (const ScarceFile& file : scarce) {
    if (file.holders.empty()) names.push_back(manifest->files[file.index].first);
  }
  std::ranges::sort(names);
  return names;
}

bool Spread::is_whole() const {
  return manifest && std::ranges::none_of(scarce, &Holders::empty, &ScarceFile::holders);
}

Order order_about(Order::Type type, const Spread& checkpoint) {
  Order order = order_about(type, checkpoint.listed);
  order.commits = checkpoint.commits;
  if (type == Order::Type::count_copies) {
    order.files = checkpoint.manifest->files;
  } else if (type != Order::Type::find_room) {
    order.manifest = checkpoint.manifest->text;
    order.scarce = checkpoint.scarce;
  }
  return order;
}

std::vector<Spread> join_parts(const std::vector<Part>& parts, const FetchManifest& fetch,
                               const FolderOfStream& folder_of) {
  // By stream and name, and then by commit.
  std::map<std::pair<std::string, std::string>, std::map<std::string, Spread>> found;
  std::vector<const Part*> with_damaged_manifest;
  for (const Part& part : parts) {
    const Path path = folder_of(part.stream) / part.name;
    std::map<std::string, Spread>& of_that_name = found[{part.stream, part.name}];
    const auto [manifest, hosts_without] = part.commit.empty() ? FetchedManifest() : fetch(part);
    if (!manifest || hosts_without > 0) {
      const std::string damage = part.damage.empty() ? "its manifest cannot be read" : part.damage;
      of_that_name.try_emplace("", Spread{{path, path, true, nullptr, damage}});
    }
    if (manifest) {
      of_that_name[part.commit] = {
          {path, path, true, manifest->summary}, part.commit, manifest, part.hosts - hosts_without};
      count_files_of(part, of_that_name[part.commit]);
    } else {
      with_damaged_manifest.push_back(&part);
    }
  }
  for (const Part* const part : with_damaged_manifest) {
    std::map<std::string, Spread>& of_that_name = found.at({part->stream, part->name});
    // The damaged one comes first. If two others have the name, nothing tells whose files these are.
    if (of_that_name.size() == 2) count_files_of(*part, of_that_name.rbegin()->second);
  }

  std::vector<Spread> all;
  for (auto& [name, by_commit] : found) {
    for (auto& [commit, checkpoint] : by_commit) all.push_back(std::move(checkpoint));
  }
  std::ranges::stable_sort(all, is_older, &Spread::listed);
  return all;
}

/// One for each lost copy, and a few more, since the lightest may have the file already.
size_t hosts_for_lost_copies(const Spread& checkpoint, size_t copies) {
  size_t count = copies;
  for (const ScarceFile& file : checkpoint.scarce) count += copies - file.holders.size();
  return count;
}

std::vector<ScarceFile> place_lost_copies(const Spread& checkpoint, size_t copies,
                                          const std::vector<std::pair<uint64_t, int>>& loads, int hosts) {
  std::vector<ScarceFile> scarce = checkpoint.scarce;
  std::vector<PlacedFile> files;
  uint64_t too_heavy = loads.back().first + 1;
  for (const ScarceFile& file : scarce) {
    files.push_back({weight_of_file(checkpoint.manifest->files[file.index].second), file.holders});
    too_heavy += files.back().weight;
  }
  std::vector<uint64_t> load(hosts, too_heavy);
  for (const auto& [weight, host] : loads) load[host] = weight;
  const std::vector<Holders> receivers = place_copies(files, copies, load);
  for (size_t i = 0; i < scarce.size(); ++i) scarce[i].receivers = receivers[i];
  return scarce;
}

}  // namespace cairn
