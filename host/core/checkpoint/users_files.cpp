#include "checkpoint/users_files.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"
#include "checkpoint/manifest.h"
#include "checkpoint/verify.h"
#include "plugin/folder_tables.h"
#include "storage/folder_reader.h"

namespace cairn {
namespace {

bool is_real_folder(Storage& storage, const Path& path) {
  return storage.status(path, Storage::Links::keep).type == Storage::Type::folder;
}

/// None if the manifest cannot say, so that everything is kept.
std::vector<FileRecord> recorded_files(Storage& storage, const Path& checkpoint) {
  std::vector<FileRecord> files;
  try {
    read_twice_if_damaged([&] { files = read_manifest(storage, checkpoint).files; });
  } catch (const Error& error) {
    if (error.kind() == Kind::io) throw;
    log::debug("{}", error.what());
  }
  return files;
}

/// Tells Cairn's files in a checkpoint from the user's.
class Authorship {
 public:
  Authorship(Storage& storage, const Path& checkpoint)
      : storage_(storage),
        records_(recorded_files(storage, checkpoint)),
        folder_(storage, checkpoint, records_),
        names_(folder_.names()) {}

  /// For a name that is there, and is no folder that Cairn has files in.
  bool is_users(const std::string& name) const {
    if (is_host_file(name) && (name == kManifestName || names_.empty())) return false;
    if (!std::ranges::binary_search(names_, name)) return true;
    // Replacing the weights is what was asked for, whatever state they are in, and reading them all would be slow.
    const bool is_weights = may_hold_tensors(name) || folder_.size(name) > kMaxWholeFileSize;
    return is_real_folder(storage_, folder_.path() / name) || (!is_weights && !is_as_recorded(folder_, name));
  }

  /// A folder that is all the user's counts as one.
  void find_users_files(const std::string& prefix, std::vector<std::string>& found) const {
    for (const std::string& entry : storage_.list(folder_.path() / prefix)) {
      const std::string name = prefix + entry;
      const auto next = std::ranges::lower_bound(names_, name + "/");
      if (next == names_.end() || !next->starts_with(name + "/")) {
        if (is_users(name)) found.push_back(name);
      } else if (is_real_folder(storage_, folder_.path() / name)) {
        find_users_files(name + "/", found);
      } else {
        found.push_back(name);
      }
    }
  }

 private:
  Storage& storage_;
  std::vector<FileRecord> records_;
  FolderReader folder_;
  std::vector<std::string> names_;
};

Path kept_name(Storage& storage, const Path& path) {
  Path kept = path.string() + ".kept";
  for (int number = 2; exists(storage, kept); ++number) kept = path.string() + ".kept-" + std::to_string(number);
  return kept;
}

/// Makes the folders of `inner` below `folder`, and never goes through a link.
Path make_way(Storage& storage, Path folder, const Path& inner) {
  for (const Path& part : inner) {
    folder /= part;
    if (exists(storage, folder) && !is_real_folder(storage, folder)) folder = kept_name(storage, folder);
    storage.make_folder(folder);
    storage.sync_folder(folder.parent_path());
  }
  return folder;
}

void move_entry(Storage& storage, const Path& from, const Path& to) {
  if (is_real_folder(storage, from) && is_real_folder(storage, to)) {
    for (const std::string& name : storage.list(from)) move_entry(storage, from / name, to / name);
    return;
  }
  // As after `zstd -d` in place. Beside the new files, it would be the one that is loaded.
  const bool hides_weights = exists(storage, to.string() + ".zst") || exists(storage, to.string() + ".planes") ||
                             (to.filename() == "model.safetensors" && exists(storage, to.string() + ".index.json"));
  const Path target = exists(storage, to) || hides_weights ? kept_name(storage, to) : to;
  storage.rename(from, target);
  storage.sync_folder(target.parent_path());
  storage.sync_folder(from.parent_path());
  if (target == to) return;
  log::warning("the old {} was not as Cairn had written it, so it is kept as {}", to.string(),
               target.filename().string());
}

}  // namespace

bool has_users_file(Storage& storage, const Path& checkpoint, const std::string& name) {
  return exists(storage, checkpoint / name) && Authorship(storage, checkpoint).is_users(name);
}

void move_users_files(Storage& storage, const Path& old, const Path& destination) {
  if (!is_real_folder(storage, old)) return;
  try {
    std::vector<std::string> names;
    Authorship(storage, old).find_users_files("", names);
    if (names.empty()) return;
    if (!is_real_folder(storage, destination)) fail(Kind::io, "{} is not a folder", destination.string());
    for (const std::string& name : names) {
      const Path inner(name);
      move_entry(storage, old / inner, make_way(storage, destination, inner.parent_path()) / inner.filename());
    }
    log::info("kept what Cairn had not written in {}: {}", destination.string(), join_some(names, 20));
  } catch (const Error& error) {
    fail(error.kind(), "{}. Any files of yours that were in {} are safe in {}, and the next overwrite moves them back.",
         error.what(), destination.string(), old.string());
  }
}

}  // namespace cairn
