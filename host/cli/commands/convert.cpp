#include "convert/convert.h"

#include "commands.h"
#include "output.h"
#include "plugin_flags.h"
#include "repository/resolve.h"

namespace cairn::cli {

int convert(const ConvertArguments& arguments) {
  uint64_t optimizer_tensors = 0;
  const auto write = [&] {
    Meter meter("converting");
    PluginPath plugins = plugin_path(arguments.plugin_folders);
    RoutingStore store(plugins);
    Plugin plugin(plugins.load(arguments.plugin), parse_plugin_options(arguments.options),
                  [](const std::string& option) { return "--option " + option; });
    Checkpoint source(store, plugins, resolve_checkpoint(store, arguments.source),
                      arguments.follow_links ? OutsideLinks::all : OutsideLinks::model_files);
    optimizer_tensors = count_optimizer_tensors(source.catalog());
    return cairn::convert(store, plugins, source, plugin, arguments.world_size,
                          {arguments.destination, arguments.overwrite}, &meter);
  };
  const Manifest manifest = write();
  const bool lacks_some = count_optimizer_tensors(*manifest.catalog) < optimizer_tensors;
  print_written(arguments.destination, manifest, lacks_some ? ", without the optimizer's state" : "");
  return 0;
}

}  // namespace cairn::cli
