#include "offline/convert.h"

#include <algorithm>
#include <numeric>

#include "base/checksum.h"
#include "base/fail.h"
#include "checkpoint/commit.h"
#include "checkpoint/host_files.h"
#include "offline/every_rank.h"
#include "offline/stored_items.h"

namespace cairn {
namespace {

bool is_within(const Path& inner, const Path& outer) { return std::ranges::mismatch(outer, inner).in1 == outer.end(); }

Path checked_destination(Storage& storage, const Checkpoint& source, const Destination& destination) {
  Path path = normal_path(std::filesystem::weakly_canonical(normal_path(destination.path)));
  const Path from = std::filesystem::canonical(source.path());
  if (is_within(path, from) || is_within(from, path)) {
    fail(Kind::usage, "{} and the source {} overlap. Write to a separate folder.", destination.path.string(),
         source.path().string());
  }
  recover_replacement(storage, path);
  if (!exists(storage, path)) return path;
  // A slip of the hand must not cost someone a folder of their own.
  if (!is_folder(storage, path) || (!is_checkpoint(storage, path) && !storage.list(path).empty())) {
    fail(Kind::usage, "{} exists, and is no checkpoint, so not even --overwrite replaces it. Choose another name.",
         destination.path.string());
  }
  if (!destination.overwrite) {
    fail(Kind::usage, "{} exists. Choose another name, or pass --overwrite.", destination.path.string());
  }
  return path;
}

/// Stages what `write` makes of the source, and commits it with the source's counters and values.
Manifest derive(Storage& storage, const Checkpoint& source, const Destination& destination,
                const std::function<void(const Path& staging, Manifest&)>& write) {
  const Path path = checked_destination(storage, source, destination);
  make_folders(storage, path.parent_path());
  Manifest manifest = source.manifest().value_or(Manifest());
  manifest.stream.clear();
  manifest.files.clear();
  const Path staging = staging_path(path.parent_path(), unique_token());
  try {
    write(staging, manifest);
    commit(storage, staging, manifest, path);
  } catch (...) {
    abandon(storage, staging);
    throw;
  }
  return manifest;
}

/// The same tensors at the same indices, placed as ZeRO-1 would place them.
std::shared_ptr<const Catalog> redistributed(const Catalog& source, int world_size) {
  const Mesh mesh{.sharding = world_size};
  check_mesh(mesh, world_size);
  std::vector<RankList> sets{RankList(world_size)};
  std::iota(sets[0].begin(), sets[0].end(), 0);
  std::vector<Catalog::Entry> entries = source.entries();
  std::map<Catalog::RankSet, Catalog::RankSet> row_sets;
  for (Catalog::Entry& entry : entries) {
    const bool sharded =
        world_size > 1 && (entry.role == Role::master || entry.role == Role::slot) && !entry.shape.empty();
    entry.holdings = {{Rule{.flat = sharded ? std::optional(Placement::Flat{}) : std::nullopt}, 0}};
    if (!entry.rows) continue;
    const auto [known, is_new] = row_sets.try_emplace(*entry.rows, sets.size());
    if (is_new) sets.push_back(source.rank_sets()[*entry.rows]);
    entry.rows = known->second;
  }
  return std::make_shared<Catalog>(mesh, sets, std::move(entries));
}

void copy_rank_values(Storage& storage, const Checkpoint& source, const Path& staging, Manifest& manifest) {
  FolderWriter folder(storage, staging, 0);
  for (int rank = 0; const auto values = read_rank_values(source.folder(), rank); ++rank) {
    write_rank_values(folder, rank, *values);
  }
  std::ranges::move(folder.finish(), std::back_inserter(manifest.files));
}

}  // namespace

Manifest convert(Storage& storage, Checkpoint& source, Plugin& plugin, int world_size, const Destination& destination) {
  return derive(storage, source, destination, [&](const Path& staging, Manifest& manifest) {
    write_as_every_rank(
        storage, staging, plugin, redistributed(source.catalog(), world_size),
        [&](const std::vector<Item>& items) { return std::make_unique<StoredItems>(source, items); },
        source.attachments(), manifest);
    if (manifest.resumable && plugin.library().resumable()) return copy_rank_values(storage, source, staging, manifest);
    manifest.resumable = manifest.complete = false;
    manifest.values.clear();
  });
}

Manifest unpack(Storage& storage, Checkpoint& source, const Destination& destination) {
  Plugin& plugin = source.reader().plugin();
  if (!plugin.can_unpack() || source.resumable()) {
    fail(Kind::usage, "{} is a {} checkpoint, not an export. `cairn convert` makes an export of it.",
         source.path().string(), plugin.library().name());
  }
  return derive(storage, source, destination, [&](const Path& staging, Manifest& manifest) {
    FolderWriter folder(storage, staging, 0);
    plugin.unpack(source.folder(), folder);
    manifest.files = folder.finish();
    manifest.plugin = plugin.library().name();
    manifest.catalog = source.reader().catalog();
  });
}

}  // namespace cairn
