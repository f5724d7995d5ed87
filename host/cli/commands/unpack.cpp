#include "commands.h"
#include "convert/convert.h"
#include "output.h"
#include "plugin_flags.h"
#include "repository/resolve.h"

namespace cairn::cli {

int unpack(const UnpackArguments& arguments) {
  const auto write = [&] {
    Meter meter("unpacking");
    PluginPath plugins = plugin_path(arguments.plugin_folders);
    RoutingStore store(plugins);
    Checkpoint source(store, plugins, resolve_checkpoint(store, arguments.source),
                      arguments.follow_links ? OutsideLinks::all : OutsideLinks::model_files);
    meter.expect(source.catalog().bytes());
    return cairn::unpack(store, source, {arguments.destination, arguments.overwrite},
                         [&](uint64_t bytes) { meter.add(bytes); });
  };
  print_written(arguments.destination, write());
  return 0;
}

}  // namespace cairn::cli
