#include "checkpoint/resolve.h"
#include "commands.h"
#include "offline/convert.h"
#include "output.h"
#include "plugin_flags.h"

namespace cairn::cli {

int unpack(const UnpackArguments& arguments) {
  const auto write = [&] {
    Meter meter("unpacking");
    Storage& storage = Storage::local();
    PluginPath plugins = plugin_path(arguments.plugin_folders);
    Checkpoint source(storage, plugins, resolve_checkpoint(storage, arguments.source),
                      arguments.follow_links ? OutsideLinks::all : OutsideLinks::model_files);
    meter.expect(source.catalog().bytes());
    return cairn::unpack(storage, source, {arguments.destination, arguments.overwrite},
                         [&](uint64_t bytes) { meter.add(bytes); });
  };
  print_written(arguments.destination, write());
  return 0;
}

}  // namespace cairn::cli
