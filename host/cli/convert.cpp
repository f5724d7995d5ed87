#include "offline/convert.h"

#include <fmt/format.h>

#include "base/fail.h"
#include "base/text.h"
#include "checkpoint/listing.h"
#include "commands.h"
#include "output.h"
#include "progress_line.h"

namespace cairn::cli {
namespace {

std::map<std::string, Value> parse_options(const std::vector<std::string>& assignments) {
  std::map<std::string, Value> options;
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) fail(Kind::usage, "--option {}: write KEY=VALUE, as in dtype=bf16", assignment);
    std::string value = assignment.substr(equals + 1);
    // As it would stand in a config.
    if (value.size() >= 2 && value.front() == '"' && value.back() == '"') value = value.substr(1, value.size() - 2);
    options[assignment.substr(0, equals)] = value;
  }
  return options;
}

int report(const Path& destination, const Manifest& manifest) {
  print_line(fmt::format("wrote {} ({}, {})", destination.string(), count_of(manifest.files.size(), "file"),
                         format_size(manifest.bytes)));
  return 0;
}

}  // namespace

int convert(const ConvertArguments& arguments) {
  Storage& storage = Storage::local();
  PluginPath plugins;
  Plugin plugin(plugins.load(arguments.plugin), parse_options(arguments.options),
                [](const std::string& option) { return "--option " + option; });
  Checkpoint source(storage, plugins, resolve_checkpoint(storage, arguments.source));
  return report(arguments.destination, cairn::convert(storage, plugins, source, plugin, arguments.world_size,
                                                      {arguments.destination, arguments.overwrite}));
}

int unpack(const UnpackArguments& arguments) {
  Storage& storage = Storage::local();
  PluginPath plugins;
  Checkpoint source(storage, plugins, resolve_checkpoint(storage, arguments.source));
  Manifest manifest;
  {
    ProgressLine progress("unpacking", source.catalog().bytes());
    manifest = cairn::unpack(storage, source, {arguments.destination, arguments.overwrite},
                             [&](uint64_t bytes) { progress.add(bytes); });
  }
  return report(arguments.destination, manifest);
}

}  // namespace cairn::cli
