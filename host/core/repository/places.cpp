#include "repository/places.h"

#include <algorithm>

#include "base/fail.h"
#include "config/check_config.h"
#include "manifest/markers.h"
#include "policy/bases.h"
#include "repository/bucket/bucket_repository.h"
#include "repository/bucket/publication.h"
#include "repository/folder/destination.h"
#include "repository/folder/folder_repository.h"
#include "repository/listing.h"
#include "repository/parts.h"
#include "repository/split_repository.h"
#include "store/source_path.h"

namespace cairn {
namespace {

std::unique_ptr<Repository> open_one_place(Store& store, const RunAddress& address) {
  Bucket* bucket = nullptr;
  check_key(address.config, address.key, ": ", [&] { bucket = bucket_at(store, address.path); });
  if (bucket != nullptr) return make_bucket_repository(*bucket, address);
  return make_folder_repository(file_system_at(store, address.path), address);
}

void refuse_to_replace_a_base(Store& store, const Path& path) {
  const std::vector<Listed> beside = list_neighbours(store, path);
  const auto there = std::ranges::find(beside, path, &Listed::path);
  for (const Listed& other : beside) {
    if (there == beside.end() || !is_base_of(*there, other)) continue;
    fail(Kind::usage, "{} is the base of {}, so it cannot be replaced. Choose another name.", path.string(),
         other.path.string());
  }
}

}  // namespace

std::unique_ptr<Repository> open_repository(Store& store, const RunAddress& address) {
  const auto open = [&](const RunAddress& place) { return open_one_place(store, place); };
  const auto has_a_dir = [](const Stream& stream) { return !stream.dir.empty(); };
  return std::ranges::any_of(address.config.streams, has_a_dir) ? make_split_repository(address, open) : open(address);
}

Path check_destination(Store& store, const Destination& destination, const std::vector<Path>& sources) {
  Path path = store.resolve(destination.path);
  const auto overlaps = [&](const Path& from) { return lies_within(path, from) || lies_within(from, path); };
  for (const Path& source : sources) {
    // A file that is a link would be lost with the folder that it is in, and with the one that it leads to.
    const Path named = resolve_links(store, split_source(store, source)).without_part();
    if (!overlaps(named) && !overlaps(store.resolve(named))) continue;
    fail(Kind::usage, "{} and the source {} overlap. Write to a separate folder.", destination.path.string(),
         source.string());
  }
  Bucket* const bucket = bucket_at(store, path);
  const bool is_taken = bucket != nullptr
                            ? check_destination_prefix(*bucket, path)
                            : check_destination_folder(file_system_at(store, path), path, destination.path);
  refuse_to_write_in_host_folder(store, destination.path);
  if (!is_taken) return path;
  if (exists(store, path / kMarkName)) {
    fail(Kind::usage, "{} is set aside. Choose another name, or allow it by deleting {}", path.string(),
         (path / kMarkName).string());
  }
  refuse_to_replace_a_base(store, path);
  if (!destination.overwrite) {
    fail(Kind::usage, "{} exists. Choose another name, or pass --overwrite.", destination.path.string());
  }
  return path;
}

void publish(Store& store, const Path& path, Manifest& manifest, const std::function<void(const Path& draft)>& write) {
  if (Bucket* const bucket = bucket_at(store, path)) return publish_prefix(*bucket, path, manifest, write);
  publish_folder(file_system_at(store, path), path, manifest, write);
}

}  // namespace cairn
