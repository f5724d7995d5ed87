#include "checkpoint/added_files.h"

#include <map>
#include <set>

#include "checkpoint/commit.h"
#include "checkpoint/verify.h"
#include "plugin/folder_tables.h"

namespace cairn {
namespace {

struct WrittenNames {
  std::map<Path, uint64_t> sizes;
  std::set<Path> folders;
};

void add_alterations(Storage& storage, const Path& checkpoint, const Path& inner, const WrittenNames& written,
                     Alterations& found) {
  for (const std::string& name : storage.list(checkpoint / inner)) {
    const Path entry = inner / name;
    const Storage::Status status = storage.status(checkpoint / entry, Storage::Links::keep);
    const auto size = written.sizes.find(entry);
    if (status.type == Storage::Type::folder && written.folders.contains(entry)) {
      found.write_protected = found.write_protected || status.read_only;
      add_alterations(storage, checkpoint, entry, written, found);
    } else if (entry != kManifestName && (size == written.sizes.end() || size->second != status.size)) {
      found.added.push_back(entry);
    }
  }
}

}  // namespace

Alterations find_alterations(Storage& storage, const Path& checkpoint) {
  if (storage.status(checkpoint, Storage::Links::keep).read_only) return {.write_protected = true};
  Manifest manifest;
  read_twice_if_damaged([&] { manifest = read_manifest(storage, checkpoint); });
  WrittenNames written;
  for (const FileRecord& file : manifest.files) {
    written.sizes[file.name] = file.size;
    for (Path folder = Path(file.name).parent_path(); !folder.empty(); folder = folder.parent_path()) {
      written.folders.insert(folder);
    }
  }
  Alterations found;
  add_alterations(storage, checkpoint, {}, written, found);
  return found;
}

Path move_out(Storage& storage, const Path& checkpoint, const std::vector<Path>& added) {
  Path kept = unused_name(storage, checkpoint, "kept");
  for (const Path& entry : added) {
    make_folders(storage, (kept / entry).parent_path());
    storage.rename(checkpoint / entry, kept / entry);
    storage.sync_folder((kept / entry).parent_path());
  }
  return kept;
}

void discard_all_but(Storage& storage, const Path& checkpoint, const std::vector<Path>& added) {
  if (added.empty()) return discard(storage, checkpoint);
  const Path kept = move_out(storage, checkpoint, added);
  discard(storage, checkpoint);
  storage.rename(kept, checkpoint);
}

}  // namespace cairn
