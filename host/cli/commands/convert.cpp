#include "convert/convert.h"

#include "commands.h"
#include "convert/left_out.h"
#include "output.h"
#include "plugin_flags.h"
#include "repository/resolve.h"

namespace cairn::cli {

int convert(const ConvertArguments& arguments) {
  bool lacks_some = false;
  const auto write = [&] {
    Meter meter("converting");
    PluginPath plugins = plugin_path(arguments.plugin_folders);
    RoutingStore store(plugins);
    const std::shared_ptr<const Library> library = plugins.load(arguments.plugin);
    library->require_writable();
    Plugin plugin(library, parse_plugin_options(arguments.options),
                  [](const std::string& option) { return "--option " + option; });
    Checkpoint source(store, plugins, resolve_checkpoint(store, arguments.source),
                      arguments.follow_links ? OutsideLinks::all : OutsideLinks::model_files);
    Manifest written = cairn::convert(store, plugins, source, plugin, arguments.world_size,
                                      {arguments.destination, arguments.overwrite}, &meter);
    lacks_some = lacks_optimizer_state(source, written);
    return written;
  };
  const Manifest manifest = write();
  print_written(arguments.destination, manifest, lacks_some ? ", without the optimizer's state" : "");
  return 0;
}

}  // namespace cairn::cli
