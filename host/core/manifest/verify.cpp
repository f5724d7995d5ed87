#include "manifest/verify.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "plugin/folder_tables.h"

namespace cairn {

namespace {

void verify_range(const FolderReader& folder, const std::string& name, uint64_t offset, uint64_t count) {
  const cairn_range range{offset, count, nullptr};
  folder.read(name, {&range, 1});
}

}  // namespace

std::vector<std::string> find_damage(Store& store, const Path& checkpoint, const Manifest& manifest,
                                     const std::function<void(uint64_t bytes)>& on_read) {
  constexpr uint64_t kStretchSize = 64 * kChunkSize;
  const FolderReader folder(store, checkpoint, manifest.files);
  std::vector<std::string> damage;
  for (const FileRecord& file : manifest.files) {
    try {
      // An empty file is read once too, to see that it is there.
      for (uint64_t offset = 0; offset == 0 || offset < file.size; offset += kStretchSize) {
        const uint64_t count = std::min(kStretchSize, file.size - offset);
        verify_range(folder, file.name, offset, count);
        if (on_read) on_read(count);
      }
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged) throw;
      damage.emplace_back(error.what());
    }
  }
  if (!damage.empty() && !has_its_name(checkpoint, manifest)) {
    damage.back() += fmt::format(". The fault may lie with {}, which was written for '{}'.",
                                 (checkpoint / kManifestName).string(), manifest.name);
  }
  return damage;
}

bool has_damage(Store& store, const Path& checkpoint, const std::vector<std::string>& suspects) {
  Manifest manifest;
  try {
    manifest = read_manifest(store, checkpoint);
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    return true;
  }
  std::vector<FileRecord> files = std::exchange(manifest.files, {});
  std::ranges::stable_partition(files,
                                [&](const FileRecord& file) { return std::ranges::count(suspects, file.name) > 0; });
  return std::ranges::any_of(files, [&](const FileRecord& file) {
    manifest.files = {file};
    return !find_damage(store, checkpoint, manifest).empty();
  });
}

void require_files(Store& store, const Path& staging, const std::vector<FileRecord>& files) {
  ThreadPool::io().for_each(files.size(), [&](size_t i) {
    const Path path = staging / files[i].name;
    const Store::Status status = store.status(path, Store::Links::keep);
    if (status.type == Store::Type::file && status.size == files[i].size) return;
    fail(Kind::io,
         "{} is not there as rank {} wrote it. Check that all ranks share the filesystem, and that nothing else "
         "deletes from it.",
         path.string(), files[i].rank);
  });
}

bool is_as_recorded(const FolderReader& folder, const std::string& name) {
  try {
    read_twice_if_damaged([&] { verify_range(folder, name, 0, folder.size(name).value_or(0)); });
    return true;
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    return false;
  }
}

bool has_its_name(const Path& checkpoint, const Summary& summary) {
  return (normal_path(checkpoint).filename().string() + ".").starts_with(summary.name + ".");
}

void spot_check(Store& store, const Path& checkpoint) {
  const Manifest manifest = read_manifest(store, checkpoint);
  const auto largest = std::ranges::max_element(manifest.files, {}, &FileRecord::size);
  if (largest == manifest.files.end() || largest->size == 0) return;
  verify_range(FolderReader(store, checkpoint, manifest.files), largest->name, largest->size - 1, 1);
}

void read_twice_if_damaged(const std::function<void()>& read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    read();
    log::warning("a second read was sound, so suspect the memory, network or disk of this machine: {}", error.what());
  }
}

}  // namespace cairn
