#include "diff/diff.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/text.h"
#include "commands.h"
#include "exit_status.h"
#include "output.h"
#include "plugin_flags.h"
#include "repository/resolve.h"

namespace cairn::cli {

int diff(const DiffArguments& arguments) {
  const Comparison comparison = [&] {
    Meter meter("comparing");
    PluginPath plugins = plugin_path(arguments.plugin_folders);
    RoutingStore store(plugins);
    // Nothing is copied, so no link can do harm.
    Checkpoint first(store, plugins, resolve_checkpoint(store, arguments.first), OutsideLinks::all);
    Checkpoint second(store, plugins, resolve_checkpoint(store, arguments.second), OutsideLinks::all);
    return compare(first, second, arguments.weights, &meter);
  }();
  if (!comparison.skipped.empty())
    log::info("these may differ, but do not count: {}", join_some(comparison.skipped, 200));
  const std::string tensors = count_of(comparison.compared, "tensor");
  if (comparison.identical()) {
    print_line(fmt::format("identical: {}, bit for bit", tensors), Style::green);
    return 0;
  }
  std::vector<Row> rows;
  rows.reserve(comparison.differences.size() + comparison.files.size());
  for (const auto& [tensor, how] : comparison.differences) rows.push_back({tensor, how});
  for (const auto& [file, how] : comparison.files) rows.push_back({file, how});
  print_table(rows);
  std::string verdict = fmt::format("different: {} of {}", comparison.differences.size(), tensors);
  if (!comparison.files.empty())
    verdict += ", and " + count_of(comparison.files.size(), "file") + " that may hold more";
  print_line(verdict, Style::red);
  if (!comparison.files.empty() && !arguments.weights) {
    log::info(
        "--weights skips other copies of the weights, nested checkpoints, hidden files and other trainers' state");
  }
  return kExitFailed;
}

}  // namespace cairn::cli
