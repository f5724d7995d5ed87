#include "offline/diff.h"

#include <fmt/format.h>

#include "base/text.h"
#include "checkpoint/listing.h"
#include "commands.h"
#include "output.h"

namespace cairn::cli {

int diff(const DiffArguments& arguments) {
  Storage& storage = Storage::local();
  PluginPath plugins;
  Checkpoint first(storage, plugins, resolve_checkpoint(storage, arguments.first));
  Checkpoint second(storage, plugins, resolve_checkpoint(storage, arguments.second));
  const auto [compared, differences] = compare(first, second, arguments.weights);
  if (differences.empty()) {
    print_line(fmt::format("identical: {}, bit for bit", count_of(compared, "tensor")));
    return 0;
  }
  std::vector<Row> rows;
  rows.reserve(differences.size());
  for (const auto& [tensor, how] : differences) rows.push_back({tensor, how});
  print_table(rows);
  print_line(fmt::format("different: {} of {}", differences.size(), count_of(compared, "tensor")));
  return 1;
}

}  // namespace cairn::cli
