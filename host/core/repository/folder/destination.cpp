#include "repository/folder/destination.h"

#include "base/fail.h"
#include "base/log.h"
#include "base/shell_word.h"
#include "base/user_path.h"
#include "repository/folder/commit.h"
#include "repository/folder/leftovers.h"
#include "repository/users_files.h"

namespace cairn {

bool check_destination_folder(FileSystem& disk, const Path& path, const Path& destination) {
  recover_replacement(disk, path);
  if (!exists(disk, path)) return false;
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
  if (is_write_protected(disk, path, find_users_files(disk, path))) {
    fail(Kind::usage,
         "{} is write-protected, or a folder in it is. Choose another name, or allow it with: chmod -R u+w {}",
         destination.string(), shell_word(path.string()));
  }
  return true;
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
