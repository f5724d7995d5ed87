#include "checkpoint/verify.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "plugin/folder_tables.h"
#include "storage/folder_reader.h"

namespace cairn {

std::vector<std::string> find_damage(Storage& storage, const Path& checkpoint, const Manifest& manifest) {
  const FolderReader folder(storage, checkpoint, manifest.files);
  std::vector<std::string> damage;
  for (const FileRecord& file : manifest.files) {
    try {
      const cairn_range whole{0, file.size, nullptr};
      folder.read(file.name, {&whole, 1});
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

bool has_its_name(const Path& checkpoint, const Summary& summary) {
  return (normal_path(checkpoint).filename().string() + ".").starts_with(summary.name + ".");
}

void spot_check(Storage& storage, const Path& checkpoint) {
  const Manifest manifest = read_manifest(storage, checkpoint);
  const auto largest = std::ranges::max_element(manifest.files, {}, &FileRecord::size);
  if (largest == manifest.files.end() || largest->size == 0) return;
  const cairn_range last_byte{largest->size - 1, 1, nullptr};
  FolderReader(storage, checkpoint, manifest.files).read(largest->name, {&last_byte, 1});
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
