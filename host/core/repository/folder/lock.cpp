#include "repository/folder/lock.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/eventually.h"
#include "base/fail.h"

namespace cairn {
namespace {

constexpr std::string_view kClaimPrefix = ".cairn-job-";

}  // namespace

FolderLock::FolderLock(FileSystem& disk, Path folder)
    : disk_(disk),
      folder_(std::move(folder)),
      claim_suffix_("@" + std::to_string(disk_.status(folder_, Store::Links::follow).inode)),
      claim_(folder_ / (std::string(kClaimPrefix) + unique_token() + claim_suffix_)) {}

void FolderLock::take(double patience) {
  wait_until(patience, [&] { return try_to_lock(); });
}

void FolderLock::check_free(double patience) {
  const Path file = folder_ / kLockName;
  wait_until(patience, [&] {
    return !exists(disk_, file) || disk_.try_lock(file) || (is_shared_with_a_copy() && has_only_copied_claims());
  });
}

void FolderLock::wait_until(double patience, const std::function<bool()>& is_free) const {
  if (eventually(patience, is_free)) return;
  fail(Kind::failed, "another job is using {}. Stop it, or give this run another run.dir.", folder_.string());
}

bool FolderLock::try_to_lock() {
  const Path file = folder_ / kLockName;
  lock_ = disk_.try_lock(file);
  if (!is_shared_with_a_copy()) return lock_ != nullptr;
  if (!lock_ && !has_only_copied_claims()) return false;
  disk_.remove(file);
  lock_ = disk_.try_lock(file);
  return lock_ != nullptr;
}

/// A copy that is made of hard links shares its original's lock, until one of the two gets a file of its own.
bool FolderLock::is_shared_with_a_copy() const {
  return disk_.status(folder_ / kLockName, Store::Links::keep).hard_links != 1;
}

/// Then whoever holds the shared lock is running in the other folder.
bool FolderLock::has_only_copied_claims() const {
  const std::vector<std::string> names = claims();
  return !names.empty() && std::ranges::all_of(names, [&](const std::string& name) {
    return name.find('@') != std::string::npos && !name.ends_with(claim_suffix_);
  });
}

std::vector<std::string> FolderLock::claims() const {
  std::vector<std::string> names = disk_.list(folder_);
  std::erase_if(names, [](const std::string& name) { return !name.starts_with(kClaimPrefix); });
  return names;
}

void FolderLock::claim() {
  for (const std::string& name : claims()) disk_.remove(folder_ / name);
  disk_.create(claim_, Access::buffered);
}

void FolderLock::require_claim() const {
  // Someone who only tidies up must not end the run.
  if (exists(disk_, claim_) || claims().empty()) return;
  // Of this kind, so that it ends the run whatever `on_error` says.
  fail(Kind::usage, "another job has taken over {}, so nothing more is committed. Stop this job.", folder_.string());
}

}  // namespace cairn
