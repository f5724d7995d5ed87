#include "checkpoint/verify.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/meter.h"
#include "base/text.h"
#include "checkpoint/base.h"
#include "checkpoint/listing.h"
#include "commands.h"
#include "exit_status.h"
#include "output.h"

namespace cairn::cli {

namespace {

bool is_sound(Storage& storage, const Path& path, const Manifest& manifest) {
  const std::vector<std::string> damage = [&] {
    Meter meter("verifying");
    meter.expect(manifest.bytes);
    return find_damage(storage, path, manifest, [&](uint64_t bytes) { meter.add(bytes); });
  }();
  for (const std::string& message : damage) log::error("{}", message);
  const std::string files = count_of(manifest.files.size(), "file");
  print_line(!damage.empty() ? fmt::format("{}: {} of {} damaged", path.string(), damage.size(), files)
                             : fmt::format("{}: OK ({}, {})", path.string(), files, format_size(manifest.bytes)),
             damage.empty() ? Style::green : Style::red);
  return damage.empty();
}

/// Finding a base from elsewhere has hashed all of it.
bool has_sound_base(Storage& storage, const Path& path, const Manifest& manifest) {
  PluginPath plugins;
  const std::unique_ptr<Base> base = [&] {
    const Meter meter("finding its base");
    return Base::of(storage, plugins, path, manifest);
  }();
  const Checkpoint& found = base->checkpoint();
  print_line("its base is " + found.path().string());
  return !found.manifest() || is_sound(storage, found.path(), *found.manifest());
}

}  // namespace

int verify(const VerifyArguments& arguments) {
  Storage& storage = Storage::local();
  const Path path = resolve_checkpoint(storage, arguments.checkpoint);
  const Manifest manifest = read_manifest(storage, path);
  return is_sound(storage, path, manifest) && (!manifest.base || has_sound_base(storage, path, manifest)) ? 0
                                                                                                          : kExitFailed;
}

}  // namespace cairn::cli
