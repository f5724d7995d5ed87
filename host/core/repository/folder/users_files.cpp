#include "repository/folder/users_files.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cairn/model_files.hpp"
#include "manifest/verify.h"
#include "plugin/folder_tables.h"
#include "repository/layout.h"
#include "store/folder_reader.h"

namespace cairn {
namespace {

bool is_real_folder(FileSystem& disk, const Path& path) {
  return disk.status(path, Store::Links::keep).type == Store::Type::folder;
}

/// Tells Cairn's files in a checkpoint from the user's.
class Authorship {
 public:
  Authorship(FileSystem& disk, const Path& checkpoint, const Manifest& manifest)
      : disk_(disk), manifest_(manifest), folder_(disk, checkpoint, manifest_.files), names_(folder_.names()) {}

  /// For a name that is there, and is no folder that Cairn has files in.
  bool is_users(const std::string& name) const {
    if (is_host_file(name) && (name == kManifestName || names_.empty())) return false;
    if (!std::ranges::binary_search(names_, name) || manifest_.edited.contains(name)) return true;
    const Path path = folder_.path() / name;
    const Store::Status status = disk_.status(path, Store::Links::follow);
    if (status.type != Store::Type::file || status.size != folder_.size(name)) return true;
    // Reading everything would be slow, so only what people edit by hand is read.
    const bool is_editable = name.ends_with(".json") || (status.size <= kBlockSize && !may_hold_tensors(name));
    return is_editable && !name.starts_with(std::string(kHostFolder) + "/ranks/") && !is_as_recorded(folder_, name);
  }

  void find_users_files(const std::string& prefix, std::vector<std::string>& found) const {
    for (const std::string& entry : disk_.list(folder_.path() / prefix)) {
      const std::string name = prefix + entry;
      const auto next = std::ranges::lower_bound(names_, name + "/");
      if (next == names_.end() || !next->starts_with(name + "/")) {
        if (is_users(name)) found.push_back(name);
      } else if (is_real_folder(disk_, folder_.path() / name)) {
        find_users_files(name + "/", found);
      } else {
        found.push_back(name);
      }
    }
  }

 private:
  FileSystem& disk_;
  const Manifest& manifest_;
  FolderReader folder_;
  std::vector<std::string> names_;
};

/// Makes the folders of `inner` below `folder`, and never goes through a link.
Path make_way(FileSystem& disk, Path folder, const Path& inner) {
  for (const Path& part : inner) {
    folder /= part;
    if (exists(disk, folder) && !is_real_folder(disk, folder)) folder = unused_name(disk, folder, "kept");
    disk.make_folder(folder);
    disk.sync_folder(folder.parent_path());
  }
  return folder;
}

void move_entry(FileSystem& disk, const Path& from, const Path& to) {
  if (is_real_folder(disk, from) && is_real_folder(disk, to)) {
    for (const std::string& name : disk.list(from)) move_entry(disk, from / name, to / name);
    return;
  }
  // Such a file is left by `zstd -d`. Beside the new weights, it would be the one that loaders take.
  const bool hides_weights = exists(disk, to.string() + ".zst") || exists(disk, to.string() + ".planes") ||
                             (to.filename() == "model.safetensors" && exists(disk, to.string() + ".index.json"));
  const Path target = exists(disk, to) || hides_weights ? unused_name(disk, to, "kept") : to;
  disk.rename(from, target);
  disk.sync_folder(target.parent_path());
  disk.sync_folder(from.parent_path());
  if (target == to) return;
  log::warning("the old {} was not as Cairn had written it, so it is kept as {}", to.string(),
               target.filename().string());
}

bool has_read_only_folder(FileSystem& disk, const Path& checkpoint, const std::string& inner,
                          const std::vector<std::string>& passed_over) {
  const Path path = inner.empty() ? checkpoint : checkpoint / inner;
  const Store::Status status = disk.status(path, Store::Links::keep);
  if (status.type != Store::Type::folder) return false;
  if (status.read_only || std::ranges::count(passed_over, inner) > 0) return status.read_only;
  return std::ranges::any_of(disk.list(path), [&](const std::string& name) {
    return has_read_only_folder(disk, checkpoint, Path(inner) / name, passed_over);
  });
}

}  // namespace

Manifest manifest_if_sound(FileSystem& disk, const Path& checkpoint) {
  Manifest manifest;
  try {
    read_twice_if_damaged([&] { manifest = read_manifest(disk, checkpoint); });
  } catch (const Error& error) {
    if (error.kind() == Kind::io) throw;
    log::debug("{}", error.what());
  }
  return manifest;
}

std::vector<std::string> find_users_files(FileSystem& disk, const Path& checkpoint) {
  return find_users_files(disk, checkpoint, manifest_if_sound(disk, checkpoint));
}

std::vector<std::string> find_users_files(FileSystem& disk, const Path& checkpoint, const Manifest& manifest) {
  std::vector<std::string> names;
  Authorship(disk, checkpoint, manifest).find_users_files("", names);
  return names;
}

bool is_write_protected(FileSystem& disk, const Path& checkpoint, const std::vector<std::string>& users_files) {
  return has_read_only_folder(disk, checkpoint, "", users_files);
}

Path move_beside(FileSystem& disk, const Path& checkpoint, const std::vector<std::string>& users_files) {
  Path kept = unused_name(disk, checkpoint, "kept");
  make_folders(disk, kept);
  try {
    for (const Path inner : users_files) {
      move_entry(disk, checkpoint / inner, make_way(disk, kept, inner.parent_path()) / inner.filename());
    }
  } catch (const Error&) {
    if (disk.list(kept).empty()) disk.remove(kept);
    throw;
  }
  return kept;
}

bool has_users_file(FileSystem& disk, const Path& checkpoint, const std::string& name) {
  return exists(disk, checkpoint / name) &&
         Authorship(disk, checkpoint, manifest_if_sound(disk, checkpoint)).is_users(name);
}

void move_users_files(FileSystem& disk, const Path& old, const Path& destination) {
  if (!is_real_folder(disk, old)) return;
  try {
    const std::vector<std::string> names = find_users_files(disk, old);
    if (names.empty()) return;
    if (!is_real_folder(disk, destination)) fail(Kind::io, "{} is not a folder", destination.string());
    // Backwards, so that an earlier FILE.kept is in its place before FILE looks for a name.
    for (const std::string& name : names | std::views::reverse) {
      const Path inner(name);
      move_entry(disk, old / inner, make_way(disk, destination, inner.parent_path()) / inner.filename());
    }
    log::info("kept what Cairn had not written in {}: {}", destination.string(), join_some(names, 20));
  } catch (const Error& error) {
    fail(error.kind(), "{}. Any files of yours that were in {} are safe in {}, and the next overwrite moves them back.",
         error.what(), destination.string(), old.string());
  }
}

}  // namespace cairn
