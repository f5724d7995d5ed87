// An input is a manifest but for its first line, which is added with the right checksum. One that is accepted
// is written and read again, and its plugin is asked for every tensor from the files of the seeds.
#include "manifest/manifest.h"

#include <cmath>

#include "base/checksum.h"
#include "cairn/error.h"
#include "fuzz/target.h"
#include "plugin_api/round_trip.h"
#include "state/lookup.h"
#include "store/file_system.h"

namespace cairn::fuzz {
namespace {

test::State every_kind_of_tensor() {
  const Rule split_and_flat{.split = 1, .flat = Placement::Flat{}};
  const TensorInfo slot{.name = "w", .slot = "m", .role = Role::slot, .shape = {2, 4}};
  std::vector<Catalog::Entry> entries{
      {{.name = "w", .dtype = kBfloat16, .shape = {2, 4}, .frozen = true, .export_name = "x"}, {{{.split = 0}, 0}}},
      {slot, {{split_and_flat, 0}}},
      {{.name = "c", .shape = {3, 2}}, {{{.chunks = {{0, 2, 1}, {0, 2, 2}}}, 0}}},
      {{.name = "v", .dtype = kBfloat16, .shape = {2, 4}, .tied_to = "w"}, {{{}, 0}}},
      {{.name = "r", .role = Role::other, .shape = {4}}, {{{.stacked = true}, 0}}, 0},
      {{.name = "s", .shape = {2, 2}},
       {{{.slice = Slice{{0, 0}, {2, 2}, 0, 3}}, 1}, {{.slice = Slice{{1, 1}, {1, 1}, 0, 1}}, 2}}}};
  for (Catalog::Entry& entry : entries) entry.model = "m";
  return std::make_shared<Catalog>(Mesh{.tensor = 2, .sharding = 2}, std::vector<RankList>{{0, 1, 2, 3}, {0}, {3}},
                                   entries);
}

struct Sample {
  explicit Sample(const std::string& plugin)
      : library(test::library_of(plugin)), saved(test::plugin_of(plugin), every_kind_of_tensor()) {}

  test::Loaded library;
  test::Saved saved;
};

const std::map<std::string, Sample>& samples() {
  static const auto made = [] {
    std::map<std::string, Sample> by_plugin;
    for (const char* plugin : {"ddp_full", "zero_sharded", "hf_export"}) by_plugin.try_emplace(plugin, plugin);
    return by_plugin;
  }();
  return made;
}

void ask_about_every_tensor(const Catalog& catalog) {
  const Lookup lookup(catalog, catalog.models());
  for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
    lookup.find(catalog[tensor], catalog[tensor].slot);
    for (const uint32_t rank : catalog.rank_sets()[catalog.holders(tensor)]) {
      require(catalog.held(tensor, static_cast<int>(rank)).value().slice.fits(catalog[tensor].shape),
              "a holder's slice lies within its tensor");
    }
  }
}

void read_every_tensor(const Manifest& manifest, const Sample& sample) {
  const FolderReader folder(FileSystem::local(), sample.saved.path(), manifest.files);
  Reader reader(sample.library, folder, manifest.catalog);
  for (size_t tensor = 0; tensor < manifest.catalog->size(); ++tensor) {
    const TensorInfo& info = (*manifest.catalog)[tensor];
    if (info.tied() || (!sample.library->resumable() && !is_model_state(info.role))) continue;
    Slice slice = Slice::whole(info.shape);
    slice.end = std::min<int64_t>(slice.end, 64);
    std::vector<std::byte> bytes(slice.count() * element_size(info.dtype));
    reader.read({{tensor, slice, bytes.data()}});
  }
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> bodies;
  for (const auto& [plugin, sample] : samples()) {
    Manifest manifest = sample.saved.manifest;
    manifest.metrics = {{"loss", 0.5}};
    manifest.values = {{"a", true}, {"b", int64_t{-3}}, {"c", HUGE_VAL}, {"d", "\xff"}};
    manifest.lineage.forks = {{0, 5}};
    if (plugin == "hf_export") manifest.base = BaseReference{"files:0", "/base", "base", 1};
    const std::string text = encode_manifest(manifest);
    bodies.push_back(text.substr(text.find('\n') + 1));
  }
  return bodies;
}

void run(std::string_view input) {
  Manifest manifest;
  try {
    manifest = decode_manifest(R"({"checksum": ")" + to_hex(checksum(input)) + "\",\n" + std::string(input), "input");
  } catch (const Error&) {
    return;
  }
  const std::string again = encode_manifest(manifest);
  require(encode_manifest(decode_manifest(again, "output")) == again, "a manifest reads back");
  ask_about_every_tensor(*manifest.catalog);

  const auto sample = samples().find(manifest.plugin);
  if (sample == samples().end()) return;
  try {
    read_every_tensor(manifest, sample->second);
  } catch (const Error& error) {
    require(error.kind() != Error::Kind::failed, error.what());
  }
}

}  // namespace cairn::fuzz
