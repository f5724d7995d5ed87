#include "repository/hosts/holdings.h"

#include <algorithm>
#include <map>

#include "repository/listing.h"

namespace cairn {
namespace {

constexpr uint64_t kWeightUnit = uint64_t{64} << 10;

Spread without_holders(const Path& path, const Part& part, const std::shared_ptr<const SharedManifest>& manifest) {
  if (!manifest)
    return {{path, path, true, nullptr, part.damage.empty() ? "its manifest cannot be read" : part.damage}};
  return {{path, path, true, manifest->summary}, part.commit, manifest, std::vector<Holders>(manifest->files.size())};
}

void add_holder(Spread& checkpoint, int host, const Part& part) {
  const auto& files = checkpoint.manifest->files;
  for (const auto& file : part.files) {
    const auto found = std::ranges::lower_bound(files, file);
    if (found != files.end() && *found == file) checkpoint.holders[found - files.begin()].push_back(host);
  }
}

/// Sizes are rounded, so that a few bytes more in one save do not move the copies, which could then not be shared.
std::vector<PlacedFile> weighed_files(const Spread& checkpoint) {
  std::vector<PlacedFile> files;
  files.reserve(checkpoint.holders.size());
  for (size_t i = 0; i < checkpoint.holders.size(); ++i) {
    files.push_back({round_up(checkpoint.manifest->files[i].second, kWeightUnit) / kWeightUnit, checkpoint.holders[i]});
  }
  return files;
}

}  // namespace

SharedManifest::SharedManifest(const Manifest& manifest, std::string encoded)
    : text(std::move(encoded)), summary(std::make_shared<Summary>(manifest)) {
  files.reserve(manifest.files.size());
  for (const FileRecord& file : manifest.files) files.emplace_back(file.name, file.size);
}

std::vector<std::string> Spread::missing_files() const {
  std::vector<std::string> names;
  for (size_t i = 0; i < holders.size(); ++i) {
    if (holders[i].empty()) names.push_back(manifest->files[i].first);
  }
  return names;
}

bool Spread::is_whole() const { return manifest && std::ranges::none_of(holders, &Holders::empty); }

Order order_about(Order::Type type, const Spread& checkpoint) {
  Order order = order_about(type, checkpoint.listed);
  order.manifest = checkpoint.manifest->text;
  order.holders = checkpoint.holders;
  return order;
}

std::vector<Spread> join_parts(const std::vector<Reply>& reports, const FetchManifest& fetch,
                               const FolderOfStream& folder_of) {
  // By stream and name, and then by commit.
  std::map<std::pair<std::string, std::string>, std::map<std::string, Spread>> found;
  std::vector<std::pair<int, const Part*>> with_damaged_manifest;
  for (int host = 0; host < std::ssize(reports); ++host) {
    for (const Part& part : reports[host].parts) {
      const std::shared_ptr<const SharedManifest> manifest = part.commit.empty() ? nullptr : fetch(host, part);
      const auto [entry, is_new] = found[{part.stream, part.name}].try_emplace(manifest ? part.commit : "");
      Spread& checkpoint = entry->second;
      if (is_new) checkpoint = without_holders(folder_of(part.stream) / part.name, part, manifest);
      if (manifest) {
        ++checkpoint.hosts_with_manifest;
        add_holder(checkpoint, host, part);
      } else {
        with_damaged_manifest.emplace_back(host, &part);
      }
    }
  }
  for (const auto& [host, part] : with_damaged_manifest) {
    std::map<std::string, Spread>& of_that_name = found.at({part->stream, part->name});
    // The damaged one comes first. If two others have the name, nothing tells whose files these are.
    if (of_that_name.size() == 2) add_holder(of_that_name.rbegin()->second, host, *part);
  }

  std::vector<Spread> all;
  for (auto& [name, by_commit] : found) {
    for (auto& [commit, checkpoint] : by_commit) all.push_back(std::move(checkpoint));
  }
  std::ranges::stable_sort(all, is_older, &Spread::listed);
  return all;
}

std::vector<Holders> place_first_copies(const Spread& checkpoint, size_t copies, int hosts) {
  return place_copies(weighed_files(checkpoint), copies, std::vector<uint64_t>(hosts));
}

std::vector<Holders> place_lost_copies(const Spread& checkpoint, size_t copies, int hosts) {
  const std::vector<PlacedFile> files = weighed_files(checkpoint);
  std::vector<uint64_t> load(hosts);
  for (const PlacedFile& file : files) {
    for (const int holder : file.holders) load[holder] += file.weight;
  }
  return place_copies(files, copies, load);
}

}  // namespace cairn
