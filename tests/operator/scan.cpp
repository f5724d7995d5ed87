#include "operator/scan.h"

#include "support/files.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;

void add_own_files(const Path& folder, Scan& found) {
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.path().filename().string().starts_with(kMine)) {
      found.own_files.insert(read_file(entry));
    }
  }
}

}  // namespace

std::vector<Path> streams_in(const Path& run) {
  std::vector<Path> streams;
  for (const std::string& name : names_in(run)) {
    if (fs::is_directory(run / name)) streams.push_back(run / name);
  }
  return streams;
}

bool is_unfinished_save(const Path& folder) {
  const Path manifest = folder / "cairn.json";
  return exists(manifest) ? read_file(manifest).starts_with("{\"tombstone\"") : exists(folder / ".cairn-claim");
}

Scan scan(const Path& run) {
  Scan found;
  if (!exists(run / "cairn-run.json")) return found;
  found.record = read_file(run / "cairn-run.json");
  for (const Path& stream : streams_in(run)) {
    add_own_files(stream, found);
    for (const std::string& name : names_in(stream)) {
      const Path path = stream / name;
      // One that was about to be replaced when its job died still counts.
      if (name.starts_with('.') && !name.starts_with(".cairn-replaced-")) continue;
      if (is_symlink(path) || !exists(path / "cairn.json") || is_unfinished_save(path)) continue;
      const bool is_protected =
          (fs::status(path).permissions() & fs::perms::owner_write) == fs::perms::none || exists(path / ".cairn-mark");
      found.checkpoints.push_back({path, canonical(stream), read_file(path / "cairn.json"), is_protected});
    }
  }
  return found;
}

}  // namespace cairn::test
