#include "faults/host_disks.h"

#include <algorithm>
#include <climits>

#include "base/checksum.h"
#include "base/fail.h"
#include "faults/mount.h"
#include "manifest/run_record.h"
#include "manifest/verify.h"
#include "repository/hosts/part_commit.h"

namespace cairn::test {
namespace {

constexpr std::string_view kDisks = "/disks/";

Path scratch_of(char host) { return Path(kDisks) / std::string{host} / "scratch"; }

std::vector<Path> local_stream_folders(FileSystem& storage, const Path& run, const std::string& hosts) {
  const std::optional<RunRecord> record = read_run_record(storage, run);
  if (!record) return {};
  std::vector<Path> folders;
  for (const char host : distinct_hosts(hosts)) {
    const Path folder = scratch_of(host) / record->id / kLocalStream;
    if (is_folder(storage, folder)) folders.push_back(folder);
  }
  return folders;
}

struct CopiedFile {
  std::string contents;
  int copies = 0;
};
using CopiedFiles = std::map<Path, CopiedFile>;

void add_copies(FileSystem& storage, const Path& part, const Path& name, CopiedFiles& files) {
  const Path path = name.empty() ? part : part / name;
  if (is_folder(storage, path)) {
    for (const std::string& inner : storage.list(path)) add_copies(storage, part, name / inner, files);
    return;
  }
  const std::string contents = read_text(storage, path, kBlockSize);
  CopiedFile& file = files.try_emplace(name, contents).first->second;
  if (file.contents != contents) fail(Kind::failed, "{} differs from its copy on another host", path.string());
  ++file.copies;
}

uint64_t hash_of(const CopiedFiles& files) {
  uint64_t hash = 0;
  for (const auto& [name, file] : files) {
    const std::string text = name.native() + file.contents;
    hash = checksum(text.data(), text.size(), hash);
  }
  return hash;
}

/// Puts the parts together on a disk of their own, and loads that.
std::optional<Stamp> stamp_of_parts(const CopiedFiles& files) {
  const Path folder = "/joined";
  Mount mount{Disk()};
  for (const auto& [name, file] : files) {
    make_folders(mount.storage(), (folder / name).parent_path());
    write_text(mount.storage(), folder / name, file.contents);
  }
  const Manifest manifest = read_manifest(mount.storage(), folder);
  const auto is_there = [&](const FileRecord& file) { return files.contains(file.name); };
  if (!std::ranges::all_of(manifest.files, is_there)) return std::nullopt;
  const std::vector<std::string> damage = find_damage(mount.storage(), folder, manifest);
  if (!damage.empty()) fail(Kind::failed, "{}", damage[0]);
  return load_stamp(mount.storage(), folder);
}

}  // namespace

Disk empty_host_disks() {
  Mount mount{Disk()};
  for (char host = 'a'; host <= 'f'; ++host) make_folders(mount.storage(), scratch_of(host).parent_path());
  return mount.disk().synced_part();
}

void wipe_host(Disk& disk, char host) {
  Mount mount(std::move(disk));
  remove_tree(mount.storage(), scratch_of(host));
  mount.storage().sync_folder(scratch_of(host).parent_path());
  disk = std::move(mount.disk());
}

char host_with(const Path& path) { return path.native().starts_with(kDisks) ? path.native()[kDisks.size()] : '\0'; }

std::string distinct_hosts(std::string hosts) {
  std::ranges::sort(hosts);
  hosts.erase(std::ranges::unique(hosts).begin(), hosts.end());
  return hosts;
}

void HostShelves::audit(FileSystem& storage, const Promises& promises) const {
  std::map<std::pair<std::string, int64_t>, CopiedFiles> checkpoints;  // by job and sequence
  for (const Path& folder : local_stream_folders(storage, run, hosts)) {
    for (const Listed& part : list_stream(storage, folder)) {
      if (!part.sound()) fail(Kind::failed, "{} is there. {}", part.path.string(), part.damage);
      add_copies(storage, part.path, {}, checkpoints[{part.summary->job, part.summary->sequence}]);
    }
  }
  std::map<Stamp, int> copies_of;  // of those that are whole
  for (const auto& [commit, files] : checkpoints) {
    const uint64_t hash = hash_of(files);
    if (!loaded_before.contains(hash)) loaded_before[hash] = stamp_of_parts(files);
    const std::optional<Stamp> stamp = loaded_before[hash];
    if (!stamp) continue;
    int fewest = INT_MAX;
    for (const auto& [name, file] : files) fewest = std::min(fewest, file.copies);
    copies_of[*stamp] = std::max(copies_of[*stamp], fewest);
  }
  for (const Stamp promised : promises.on_hosts) {
    const auto newer = copies_of.upper_bound(promised);
    const bool has_safe_successor = std::any_of(newer, copies_of.end(), [&](auto one) { return one.second >= copies; });
    if (has_safe_successor && std::distance(newer, copies_of.end()) >= keep) continue;
    const auto found = copies_of.find(promised);
    if (found == copies_of.end()) fail(Kind::failed, "{} was committed to the hosts, and is lost", promised.text());
    if (found->second < copies) fail(Kind::failed, "a file of {} has only {} copies", promised.text(), found->second);
  }
}

void HostShelves::require_tidy(FileSystem& storage, const std::vector<Path>& spared) const {
  for (const Path& folder : local_stream_folders(storage, run, hosts)) Shelf{folder}.require_tidy(storage, spared);
}

std::vector<Path> HostShelves::prepared_drafts(FileSystem& storage) const {
  std::vector<Path> drafts;
  for (const Path& folder : local_stream_folders(storage, run, hosts)) {
    if (is_folder(storage, folder)) std::ranges::copy(prepared_drafts_in(storage, folder), std::back_inserter(drafts));
  }
  return drafts;
}

}  // namespace cairn::test
