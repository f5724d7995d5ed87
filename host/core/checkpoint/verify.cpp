#include "checkpoint/verify.h"

#include <algorithm>

#include "base/fail.h"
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
  if (!damage.empty() && !normal_path(checkpoint).filename().string().starts_with(manifest.name)) {
    damage.back() += fmt::format(". The fault may lie with {}, which was written for '{}'.",
                                 (checkpoint / kManifestName).string(), manifest.name);
  }
  return damage;
}

void spot_check(Storage& storage, const Path& checkpoint) {
  const Manifest manifest = read_manifest(storage, checkpoint);
  const auto largest = std::ranges::max_element(manifest.files, {}, &FileRecord::size);
  if (largest == manifest.files.end() || largest->size == 0) return;
  const cairn_range last_byte{largest->size - 1, 1, nullptr};
  FolderReader(storage, checkpoint, manifest.files).read(largest->name, {&last_byte, 1});
}

}  // namespace cairn
