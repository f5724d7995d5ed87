// The peak memory of `cairn convert`, on a small checkpoint and on one four times its size.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "base/clock.h"
#include "base/fail.h"
#include "base/text.h"
#include "benchmarks/benchmarks.h"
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

/// Runs the program with its output discarded, and gives its peak resident memory in MiB.
long peak_of(std::vector<std::string> words) {
  words.insert(words.begin(), CAIRN_BUILD_DIR "/bin/cairn");
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  int status = posix_spawn(&child, arguments[0], &quiet, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&quiet);
  rusage usage{};
  if (status != 0 || wait4(child, &status, 0, &usage) < 0 || status != 0)
    fail(Kind::failed, "{} failed", join(words, " "));
  return usage.ru_maxrss / 1024;
}

}  // namespace

void measure_convert_memory() {
  fmt::print("cairn --version: peak {} MiB\n", peak_of({"--version"}));
  for (const int weights : {6, 24}) {
    const test::TemporaryFolder folder;
    const uint64_t bytes = write_checkpoint(folder / "source", weights);
    const std::string exporting = "--plugin hf_export --option dtype=bf16";
    for (const std::string& how : std::vector<std::string>{
             "--plugin ddp_full", "--plugin zero_sharded --world-size 7", exporting,
             exporting + " --option compression=planes",
             exporting + " --option delta=base_model --option base_model=" + (folder / "source").string()}) {
      std::vector<std::string> words = split(how, ' ');
      words.insert(words.begin(), {"convert", folder / "source", folder / "converted", "--overwrite"});
      const double start = steady_seconds();
      const long peak = peak_of(words);
      fmt::print("{:8} peak {} MiB, {:.1f} s: {}\n", format_size(bytes), peak, steady_seconds() - start, how);
      std::fflush(stdout);
    }
  }
}

}  // namespace cairn
