#include "faults/ledger.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/fail.h"
#include "manifest/verify.h"
#include "store/file_system.h"

namespace cairn::test {

namespace {

uint64_t digest(FileSystem& storage, const Path& path, uint64_t hash) {
  const bool is_file = !is_folder(storage, path);
  const std::string text = path.native() + (is_file ? read_text(storage, path, kBlockSize) : "");
  hash = checksum(text.data(), text.size(), hash);
  if (is_file) return hash;
  for (const std::string& name : storage.list(path)) hash = digest(storage, path / name, hash);
  return hash;
}

Stamp stamp_if_whole(FileSystem& storage, const Listed& one) {
  if (!one.sound()) fail(Kind::failed, "{} is there. {}", one.path.string(), one.damage);
  const std::vector<std::string> damage = find_damage(storage, one.path, read_manifest(storage, one.path));
  if (!damage.empty()) fail(Kind::failed, "{}", damage[0]);
  return load_stamp(storage, one.path);
}

void require_separate_files(FileSystem& storage, const Path& one, const Path& other) {
  if (!is_folder(storage, one)) return;
  for (const std::string& name : storage.list(one)) {
    const uint64_t inode = storage.status(one / name, Store::Links::keep).inode;
    if (inode == 0 || inode != storage.status(other / name, Store::Links::keep).inode) continue;
    fail(Kind::failed, "{} is the same copy as its fallback's", (one / name).string());
  }
}

}  // namespace

std::vector<Stamp> Shelf::stamps(FileSystem& storage) const {
  std::vector<Listed> listed = list(storage, folder);
  std::erase_if(listed, [&](const Listed& one) { return one.summary && one.summary->content == damaged; });
  if (const size_t count = listed.size(); count >= 2) {
    require_separate_files(storage, listed[count - 1].path / kReferenceModel, listed[count - 2].path / kReferenceModel);
  }
  uint64_t hash = 0;
  for (const Listed& one : listed) hash = digest(storage, one.path, hash);
  if (!loaded_before.contains(hash)) {
    std::vector<Stamp> found(listed.size());
    std::ranges::transform(listed, found.begin(), [&](const Listed& one) { return stamp_if_whole(storage, one); });
    loaded_before[hash] = found;
  }
  return loaded_before[hash];
}

void Shelf::audit(FileSystem& storage, const Promises& promises) const {
  const std::vector<Stamp> found = stamps(storage);
  for (const Stamp promised : promises.committed) {
    const auto stands_for_it = [&](Stamp stamp) { return stamp.step == promised.step && stamp >= promised; };
    const auto is_newer = [&](Stamp stamp) { return stamp > promised; };
    if (std::ranges::any_of(found, stands_for_it) || std::ranges::count_if(found, is_newer) >= keep) continue;
    fail(Kind::failed, "{} was committed, and is lost", promised.text());
  }
  for (const Stamp promised : promises.abandoned) {
    if (std::ranges::count(found, promised) == 0) fail(Kind::failed, "{} was abandoned, and is lost", promised.text());
  }
}

void Shelf::require_tidy(FileSystem& storage, const std::vector<Path>& spared) const {
  for (const std::string& name : is_folder(storage, folder) ? storage.list(folder) : std::vector<std::string>()) {
    const Path path = folder / name;
    if (name.starts_with('.') && std::ranges::count(spared, path) == 0) {
      fail(Kind::failed, "{} is left behind", path.string());
    }
  }
}

}  // namespace cairn::test
