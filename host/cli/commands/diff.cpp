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
namespace {

std::string what_was_compared(const Comparison& comparison) {
  const uint64_t values = comparison.values_compared;
  return count_of(comparison.compared, "tensor") + (values == 0 ? "" : " and " + count_of(values, "value"));
}

std::string verdict_on(const Comparison& comparison) {
  std::string verdict = comparison.differs() ? fmt::format("different: {} of {}", comparison.differences.size(),
                                                           count_of(comparison.compared, "tensor"))
                                             : "no difference in " + what_was_compared(comparison);
  if (!comparison.values.empty())
    verdict += fmt::format(", {} of {}", comparison.values.size(), count_of(comparison.values_compared, "value"));
  if (!comparison.files.empty())
    verdict += ", and " + count_of(comparison.files.size(), "file") + " that may hold more";
  if (!comparison.not_compared.empty())
    verdict += ", but " + count_of(comparison.not_compared.size(), "item") + " could not be compared";
  return verdict;
}

}  // namespace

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
  if (comparison.identical()) {
    print_line(fmt::format("identical: {}, bit for bit", what_was_compared(comparison)), Style::green);
    return 0;
  }
  std::vector<Row> rows;
  for (const auto* list : {&comparison.differences, &comparison.values, &comparison.not_compared, &comparison.files}) {
    for (const auto& [name, how] : *list) rows.push_back({name, how});
  }
  print_table(rows);
  print_line(verdict_on(comparison), Style::red);
  if (!comparison.differs()) log::info("--weights compares only the weights");
  if (!comparison.files.empty() && !arguments.weights) {
    log::info(
        "--weights skips other copies of the weights, nested checkpoints, hidden files and other trainers' state");
  }
  return kExitFailed;
}

}  // namespace cairn::cli
