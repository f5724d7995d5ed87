// The peak memory of `cairn convert`, on a small checkpoint and on one four times its size.
#include <fmt/format.h>

#include "base/text.h"
#include "benchmarks/benchmarks.h"
#include "benchmarks/program.h"
#include "conformance/pattern.h"
#include "convert/every_rank.h"
#include "repository/folder/commit.h"
#include "repository/layout.h"
#include "store/file_system.h"
#include "support/files.h"

namespace cairn {
namespace {

/// Weights and Adam state in tensors of 64 MiB, as four ZeRO ranks save them.
uint64_t write_checkpoint(const Path& path, int weights) {
  std::vector<Catalog::Entry> entries;
  for (int i = 0; i < weights; ++i) {
    for (const std::string_view slot : {"", "exp_avg", "exp_avg_sq"}) {
      const TensorInfo info{"default", std::to_string(i), std::string(slot), slot.empty() ? Role::weight : Role::slot,
                            kFloat32,  {4096, 4096}};
      entries.push_back({info, {{Rule{.flat = Placement::Flat{}}, 0}}});
    }
  }
  const auto catalog = std::make_shared<Catalog>(Mesh{.sharding = 4}, std::vector<RankList>{{0, 1, 2, 3}}, entries);
  Plugin plugin(PluginPath().load("zero_sharded"));
  const Path staging = staging_path(path.parent_path(), "source");
  Manifest manifest;
  write_as_every_rank(
      FileSystem::local(), staging, plugin, catalog,
      [&](const std::vector<Item>& items) { return std::make_unique<PatternItems>(*catalog, items); },
      {{"default", "config.json", "{}"}}, manifest);
  commit_folder(FileSystem::local(), staging, manifest, path);
  return manifest.bytes;
}

}  // namespace

void measure_convert_memory() {
  fmt::print("cairn --version: peak {} MiB\n", run_measured({kCairnProgram, "--version"}).peak_mebibytes);
  for (const int weights : {6, 24}) {
    const test::TemporaryFolder folder;
    const uint64_t bytes = write_checkpoint(folder / "source", weights);
    const std::string exporting = "--plugin hf_export --option dtype=bf16";
    for (const std::string& how : std::vector<std::string>{
             "--plugin ddp_full", "--plugin zero_sharded --world-size 7", exporting,
             exporting + " --option compression=planes",
             exporting + " --option delta=base_model --option base_model=" + (folder / "source").string()}) {
      std::vector<std::string> words = split(how, ' ');
      words.insert(words.begin(), {kCairnProgram, "convert", folder / "source", folder / "converted", "--overwrite"});
      const auto [seconds, peak] = run_measured(words);
      fmt::print("{:8} peak {} MiB, {:.1f} s: {}\n", format_size(bytes), peak, seconds, how);
      std::fflush(stdout);
    }
  }
}

}  // namespace cairn
