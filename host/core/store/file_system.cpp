#include "store/file_system.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/eventually.h"
#include "base/fail.h"

namespace cairn {
namespace {

Path hidden_beside(const Path& path, const std::string& suffix) {
  return path.parent_path() / ("." + path.filename().string() + "." + suffix);
}

}  // namespace

std::vector<std::string> FileSystem::list(const Path& folder) {
  std::vector<std::string> names;
  for (Entry& entry : entries(folder)) names.push_back(std::move(entry.name));
  std::ranges::sort(names);
  return names;
}

void FileSystem::put(const Path& path, std::string_view text) {
  const Path draft = hidden_beside(path, "draft");
  remove_tree(*this, draft);
  write_text(*this, draft, text);
  rename(draft, path);
  sync_folder(path.parent_path());
}

bool FileSystem::put_if_absent(const Path& path, std::string_view text) {
  // A rename would replace what is there, and writing in place would let a reader see a part.
  const Path draft = hidden_beside(path, unique_token());
  write_text(*this, draft, text);
  const bool is_new = share(draft, path);
  remove(draft);
  sync_folder(path.parent_path());
  return is_new;
}

bool FileSystem::put_if_unchanged(const Path& path, std::string_view expected, std::string_view text) {
  constexpr double kSecondsToWait = 60;
  std::unique_ptr<File> lock;
  if (!eventually(kSecondsToWait, [&] { return (lock = try_lock(hidden_beside(path, "lock"))) != nullptr; })) {
    fail(Kind::io, "cannot replace {}: another process has kept it locked", path.string());
  }
  const Status now = status(path, Links::follow);
  if (now.type != Type::file || now.size != expected.size() || read_text(*this, path, now.size) != expected) {
    return false;
  }
  put(path, text);
  return true;
}

FileSystem& file_system_at(Store& store, const Path& path) {
  auto* const disk = dynamic_cast<FileSystem*>(&store.serving(path));
  if (disk == nullptr) fail(Kind::usage, "checkpoints cannot be written to {}: it is on no filesystem", path.string());
  return *disk;
}

}  // namespace cairn
