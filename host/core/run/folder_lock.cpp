#include "run/folder_lock.h"

#include "base/checksum.h"
#include "base/eventually.h"
#include "base/fail.h"

namespace cairn {
namespace {

constexpr std::string_view kClaimPrefix = ".cairn-job-";

}  // namespace

FolderLock::FolderLock(Storage& storage, Path folder, double patience)
    : storage_(storage), folder_(std::move(folder)), claim_(folder_ / (std::string(kClaimPrefix) + unique_token())) {
  const auto is_locked = [&] {
    lock_ = storage_.try_lock(folder_ / ".cairn-lock");
    return lock_ != nullptr;
  };
  if (eventually(patience, is_locked)) return;
  fail(Kind::failed, "another job is using {}. Stop it, or give this run another run.dir.", folder_.string());
}

std::vector<std::string> FolderLock::claims() const {
  std::vector<std::string> names = storage_.list(folder_);
  std::erase_if(names, [](const std::string& name) { return !name.starts_with(kClaimPrefix); });
  return names;
}

void FolderLock::claim() {
  for (const std::string& name : claims()) storage_.remove(folder_ / name);
  storage_.create(claim_, Access::buffered);
}

void FolderLock::check_claim() const {
  // Someone who only tidies up must not end the run.
  if (exists(storage_, claim_) || claims().empty()) return;
  // Of this kind, so that it ends the run whatever `on_error` says.
  fail(Kind::usage, "another job has taken over {}, so nothing more is committed. Stop this job.", folder_.string());
}

}  // namespace cairn
