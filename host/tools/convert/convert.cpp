#include "convert/convert.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/shell_word.h"
#include "cairn/model_files.hpp"
#include "checkpoint/base.h"
#include "checkpoint/foreign_contents.h"
#include "checkpoint/host_files.h"
#include "checkpoint/named_weights.h"
#include "checkpoint/side_files.h"
#include "checkpoint/stored_items.h"
#include "convert/every_rank.h"
#include "convert/left_out.h"
#include "repository/resolve.h"
#include "save/export_dtypes.h"
#include "save/load_check.h"

namespace cairn {
namespace {

/// Stages what `write` makes of the source, and commits it with the source's counters and values.
Manifest derive(Store& store, Checkpoint& source, const Base* new_base, const Destination& destination,
                const std::function<void(const Path& staging, Manifest&)>& write) {
  std::vector<Path> sources{source.path()};
  for (const Base* base : {static_cast<const Base*>(source.base()), new_base}) {
    if (base != nullptr) sources.push_back(base->checkpoint().path());
  }
  const Path path = check_destination(store, destination, sources);
  require_unchanged_side_files(source);
  require_recorded_weights(source);
  Manifest manifest = source.manifest().value_or(Manifest());
  manifest.stream.clear();
  manifest.files.clear();
  manifest.base.reset();
  publish(store, path, manifest, [&](const Path& staging) {
    write(staging, manifest);
    warn_of_omissions(source.path(), omissions_of(source));
  });
  return manifest;
}

/// A checkpoint's tensors, placed as ZeRO-1 would place them.
struct Redistributed {
  std::shared_ptr<const Catalog> catalog;
  std::vector<size_t> source_of;  ///< each one's index in the source
};

Redistributed redistribute(const Catalog& source, int world_size, bool for_export) {
  const Mesh mesh{.sharding = world_size};
  check_mesh(mesh, world_size);
  std::vector<RankList> sets{RankList(world_size)};
  std::iota(sets[0].begin(), sets[0].end(), 0);
  std::vector<Catalog::Entry> entries = source.entries();
  std::map<Catalog::RankSet, Catalog::RankSet> row_sets;
  for (Catalog::Entry& entry : entries) {
    const bool sharded = world_size > 1 && is_optimizer_state(entry) && !entry.shape.empty();
    entry.holdings = {{Rule{.flat = sharded ? std::optional(Placement::Flat{}) : std::nullopt}, 0}};
    if (!entry.rows) continue;
    const auto [known, is_new] = row_sets.try_emplace(*entry.rows, sets.size());
    if (is_new) sets.push_back(source.rank_sets()[*entry.rows]);
    entry.rows = known->second;
  }
  if (for_export) {
    std::vector<TensorInfo*> infos(entries.size());
    std::ranges::transform(entries, infos.begin(), [](TensorInfo& info) { return &info; });
    use_export_names(infos);
  }
  Redistributed result{std::make_shared<Catalog>(mesh, sets, entries), std::vector<size_t>(entries.size())};
  for (size_t i = 0; i < entries.size(); ++i)
    result.source_of[result.catalog->find(entries[i].model, entries[i].key()).value()] = i;
  return result;
}

class MeteredItems final : public ItemSource {
 public:
  MeteredItems(Checkpoint& source, std::vector<Item> items, Meter* meter)
      : stored_(source, std::move(items)), meter_(meter) {}

  std::shared_ptr<const std::byte> acquire(size_t item, uint64_t offset, uint64_t count) override {
    if (meter_ != nullptr) meter_->add(count);
    return stored_.acquire(item, offset, count);
  }

 private:
  StoredItems stored_;
  Meter* meter_;
};

std::unique_ptr<Base> base_for(Store& store, PluginPath& plugins, const BaseChoice& choice, const Checkpoint& source,
                               const Catalog& catalog) {
  if (choice.kind == BaseChoice::Kind::none) return nullptr;
  const Path folder =
      choice.folder.empty() && source.manifest() ? Path(origin_in(source.manifest()->values)) : choice.folder;
  if (choice.kind == BaseChoice::Kind::last_full || folder.empty()) {
    fail(Kind::usage,
         "a conversion has no earlier export or model to make a delta of. Name a base folder in the plugin's options.");
  }
  return std::make_unique<Base>(store, plugins, resolve_checkpoint(store, folder), catalog);
}

void copy_rank_values(Store& store, const Checkpoint& source, const Path& staging, Manifest& manifest) {
  FolderWriter folder(store, staging, 0);
  for (int rank = 0; const auto values = read_rank_values(source.folder(), rank); ++rank) {
    write_rank_values(folder, rank, *values);
  }
  std::ranges::move(folder.finish(), std::back_inserter(manifest.files));
}

void carry_values(Store& store, const Checkpoint& source, const Library& writer, const Path& staging,
                  Manifest& manifest) {
  if (manifest.resumable && writer.resumable()) return copy_rank_values(store, source, staging, manifest);
  manifest.resumable = manifest.complete = false;
  manifest.values.clear();
  const std::string_view contents = foreign_contents_of(source);
  if (writer.resumable() && !contents.empty()) manifest.values[kContentsValue] = std::string(contents);
}

/// Copies the side files that were put beside an export's manifest, whatever their size.
void copy_added_files(Store& store, const Checkpoint& source, const Path& staging, FolderWriter& folder) {
  std::vector<std::byte> buffer;
  for (const std::string& name : added_files(source)) {
    const bool is_taken = exists(store, staging / name);
    if (is_taken || is_host_file(name) || kind_of_file(name) != FileKind::side_file) continue;
    const uint64_t size = source.unverified().size(name).value_or(0);
    FileWriter& file = folder.create(name, size);
    // An empty file is read once too, or it would count as left out.
    for (uint64_t offset = 0; offset == 0 || offset < size; offset += kChunkSize) {
      buffer.resize(std::min(kChunkSize, size - offset));
      const cairn_range range{offset, buffer.size(), buffer.data()};
      source.unverified().read(name, {&range, 1});
      file.append(buffer);
    }
    file.close();
  }
}

}  // namespace

Manifest convert(Store& store, PluginPath& plugins, Checkpoint& source, Plugin& plugin, int world_size,
                 const Destination& destination, Meter* meter) {
  if (!source.manifest() && !plugin.library().resumable() && models_with_weights(source.catalog()).empty()) {
    fail(Kind::usage, "{} has no weights to export. `cairn inspect` shows what it holds.", source.path().string());
  }
  const Redistributed target = redistribute(source.catalog(), world_size, !plugin.library().resumable());
  const std::unique_ptr<Base> base = base_for(store, plugins, plugin.base_choice(), source, *target.catalog);
  return derive(store, source, base.get(), destination, [&](const Path& staging, Manifest& manifest) {
    const auto stored_items = [&](std::vector<Item> items) {
      if (meter != nullptr) meter->expect(manifest.catalog->bytes());
      for (Item& item : items) item.tensor = target.source_of[item.tensor];
      return std::make_unique<MeteredItems>(source, prefer_masters(source.catalog(), std::move(items)), meter);
    };
    if (base) manifest.base = base->reference_from(staging, base->weights_hash());
    const std::vector<Attachment> attachments = read_side_files(source);
    plugin.preview(attachments);
    source.reader().with_deferred_checks([&] {
      write_as_every_rank(store, staging, plugin, target.catalog, stored_items, attachments, manifest, base.get());
    });
    check_all_loads(store, staging, plugin.library(), manifest.catalog, base.get());
    note_cast(*target.catalog, manifest);
    carry_values(store, source, plugin.library(), staging, manifest);
    warn_of_what_is_left_out(source, *target.catalog, manifest);
  });
}

Manifest unpack(Store& store, Checkpoint& source, const Destination& destination, const OnWritten& on_written) {
  Plugin& plugin = source.reader().plugin();
  if (!plugin.library().writable() && !plugin.can_unpack()) {
    fail(Kind::usage,
         "{} is no export, so there is nothing to unpack. For a plain folder of its weights, run `cairn convert {} {} "
         "--plugin hf_export --option compression=none`.",
         source.path().string(), shell_word(source.path().string()), shell_word(destination.path.string()));
  }
  if (!plugin.can_unpack() || source.resumable()) {
    fail(Kind::usage,
         "{0} is a {1} checkpoint, not an export. `cairn convert` makes an export of it, and with `--plugin {1}` a "
         "copy that is not compressed.",
         source.path().string(), plugin.library().name());
  }
  return derive(store, source, nullptr, destination, [&](const Path& staging, Manifest& manifest) {
    FolderWriter folder(store, staging, 0, on_written);
    plugin.unpack(source.folder(), folder, source.base());
    copy_added_files(store, source, staging, folder);
    manifest.files = folder.finish();
    manifest.plugin = plugin.library().name();
    manifest.catalog = source.reader().catalog();
    check_unpacked_loads(store, staging, source);
  });
}

}  // namespace cairn
