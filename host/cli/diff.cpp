#include "offline/diff.h"

#include <fmt/format.h>

#include "base/text.h"
#include "checkpoint/resolve.h"
#include "commands.h"
#include "exit_status.h"
#include "output.h"
#include "plugin_flags.h"

namespace cairn::cli {

int diff(const DiffArguments& arguments) {
  const auto [compared, differences] = [&] {
    Meter meter("comparing");
    Storage& storage = Storage::local();
    PluginPath plugins = plugin_path(arguments.plugin_folders);
    Checkpoint first(storage, plugins, resolve_checkpoint(storage, arguments.first));
    Checkpoint second(storage, plugins, resolve_checkpoint(storage, arguments.second));
    return compare(first, second, arguments.weights, &meter);
  }();
  if (differences.empty()) {
    print_line(fmt::format("identical: {}, bit for bit", count_of(compared, "tensor")), Style::green);
    return 0;
  }
  std::vector<Row> rows;
  rows.reserve(differences.size());
  for (const auto& [tensor, how] : differences) rows.push_back({tensor, how});
  print_table(rows);
  print_line(fmt::format("different: {} of {}", differences.size(), count_of(compared, "tensor")), Style::red);
  return kExitFailed;
}

}  // namespace cairn::cli
