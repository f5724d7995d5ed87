#include "repository/hosts/part_commit.h"

#include <set>

#include "manifest/verify.h"
#include "plugin/folder_tables.h"
#include "repository/folder/commit.h"
#include "repository/listing.h"

namespace cairn {
namespace {

constexpr std::string_view kPreparedPrefix = ".cairn-prepared-";

void add_files_below(Store& store, const Path& folder, const std::string& prefix,
                     std::vector<std::pair<std::string, uint64_t>>& files) {
  for (const std::string& name : store.list(folder)) {
    const Store::Status status = store.status(folder / name, Store::Links::keep);
    if (status.type == Store::Type::file) files.emplace_back(prefix + name, status.size);
    if (status.type == Store::Type::folder) add_files_below(store, folder / name, prefix + name + "/", files);
  }
}

/// A part whose manifest is damaged is taken for the checkpoint of its name, as it was when the hosts were asked.
bool is_part_of_same(FileSystem& disk, const Path& prepared, const Path& destination) {
  if (!is_checkpoint(disk, destination)) return false;
  Listed there{.path = destination};
  read_listed_summary(disk, there);
  return !there.summary || is_same_commit(*there.summary, read_summary(disk, prepared));
}

void add_to_part(FileSystem& disk, const Path& prepared, const Path& destination) {
  std::set<Path> folders;
  for (const auto& [name, size] : sizes_of_files_in(disk, prepared)) {
    if (name == kManifestName) continue;
    const Path path = destination / name;
    if (folders.insert(path.parent_path()).second) make_folders(disk, path.parent_path());
    disk.rename(prepared / name, path);
  }
  // Also the folders that a killed job has moved files to.
  for (const auto& [name, size] : sizes_of_files_in(disk, destination))
    folders.insert((destination / name).parent_path());
  for (const Path& folder : folders) disk.sync_folder(folder);
  // Last, since the draft stays prepared for as long as it has the manifest.
  disk.rename(prepared / kManifestName, destination / kManifestName);
  disk.sync_folder(destination);
  discard(disk, prepared);
}

}  // namespace

Path prepared_path(const Path& stream_folder, const std::string& token) {
  return stream_folder / (std::string(kPreparedPrefix) + token);
}

std::vector<Path> prepared_drafts_in(FileSystem& disk, const Path& stream_folder) {
  std::vector<Path> drafts;
  for (const std::string& name : disk.list(stream_folder)) {
    if (name.starts_with(kPreparedPrefix)) drafts.push_back(stream_folder / name);
  }
  return drafts;
}

void prepare_part(FileSystem& disk, const Path& staging, const std::vector<FileRecord>& files,
                  std::string_view manifest, const Path& prepared) {
  disk.make_folder(staging);
  require_files(disk, staging, files);
  write_text(disk, staging / kManifestName, manifest);
  disk.sync_folder(staging);
  disk.rename(staging, prepared);
  disk.sync_folder(prepared.parent_path());
}

void commit_part(FileSystem& disk, const Path& prepared, const Path& destination) {
  if (exists(disk, destination)) {
    if (is_part_of_same(disk, prepared, destination)) return add_to_part(disk, prepared, destination);
    set_aside(disk, destination, "earlier");
  }
  rename_durably(disk, prepared, destination);
}

std::vector<std::pair<std::string, uint64_t>> sizes_of_files_in(Store& store, const Path& folder) {
  std::vector<std::pair<std::string, uint64_t>> files;
  add_files_below(store, folder, "", files);
  return files;
}

}  // namespace cairn
