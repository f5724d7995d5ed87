#include "repository/folder/destination.h"

#include <algorithm>

#include "base/fail.h"
#include "base/local_path.h"
#include "base/log.h"
#include "base/shell_word.h"
#include "policy/bases.h"
#include "repository/folder/commit.h"
#include "repository/folder/leftovers.h"
#include "repository/folder/users_files.h"
#include "repository/listing.h"

namespace cairn {
namespace {

/// A model card that the user wrote for the destination means more to them than the source's.
void yield_to_model_card(FileSystem& disk, const Path& destination, const Path& staging, Manifest& manifest) {
  const std::string card = "README.md";
  const auto record = std::ranges::find(manifest.files, card, &FileRecord::name);
  if (record == manifest.files.end() || !has_users_file(disk, destination, card)) return;
  manifest.files.erase(record);
  disk.remove(staging / card);
  log::warning("the source's {} is not carried over, since {} has one of yours", card, destination.string());
}

}  // namespace

Path check_destination_folder(FileSystem& disk, const Path& destination, bool overwrite,
                              const std::vector<Path>& sources) {
  Path path = disk.resolve(destination);
  for (const Path& source : sources) {
    const Path from = disk.resolve(source);
    if (!lies_within(path, from) && !lies_within(from, path)) continue;
    fail(Kind::usage, "{} and the source {} overlap. Write to a separate folder.", destination.string(),
         source.string());
  }
  recover_replacement(disk, path);
  if (!exists(disk, path)) return path;
  // A slip of the hand must not cost someone a folder of their own.
  if (!is_folder(disk, path)) {
    fail(Kind::usage, "{} exists, and is no checkpoint, so not even --overwrite replaces it. Choose another name.",
         destination.string());
  }
  if (!is_checkpoint(disk, path) && !disk.list(path).empty()) {
    fail(Kind::usage,
         "{} exists, and is no checkpoint, so not even --overwrite replaces it. Choose another name. To have the files "
         "in this folder, as in a git repository, then run `cp -r NAME/. {}`, which replaces any of the same names. "
         "From then on, --overwrite works there and keeps what is yours.",
         destination.string(), shell_word(destination.string()));
  }
  const std::vector<Listed> beside = list_neighbours(disk, path);
  const auto there = std::ranges::find(beside, path, &Listed::path);
  for (const Listed& other : beside) {
    if (there == beside.end() || !is_base_of(*there, other)) continue;
    fail(Kind::usage, "{} is the base of {}, so it cannot be replaced. Choose another name.", path.string(),
         other.path.string());
  }
  if (is_write_protected(disk, path, find_users_files(disk, path))) {
    fail(Kind::usage,
         "{} is write-protected, or a folder in it is. Choose another name, or allow it with: chmod -R u+w {}",
         destination.string(), shell_word(path.string()));
  }
  if (!overwrite) {
    fail(Kind::usage, "{} exists. Choose another name, or pass --overwrite.", destination.string());
  }
  return path;
}

void publish_folder(FileSystem& disk, const Path& path, Manifest& manifest,
                    const std::function<void(const Path& staging)>& write) {
  make_folders(disk, path.parent_path());
  with_own_staging(disk, path.parent_path(), [&](const Path& staging) {
    write(staging);
    yield_to_model_card(disk, path, staging, manifest);
    commit_folder(disk, staging, manifest, path);
  });
  if (is_working_folder_gone()) {
    log::warning("the folder that you are in was replaced. To see the new one, run `cd {}`", shell_word(path.string()));
  }
}

}  // namespace cairn
