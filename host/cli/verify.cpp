#include "checkpoint/verify.h"

#include <fmt/format.h>

#include "base/fail.h"
#include "base/log.h"
#include "base/meter.h"
#include "base/text.h"
#include "checkpoint/base.h"
#include "checkpoint/resolve.h"
#include "commands.h"
#include "exit_status.h"
#include "output.h"
#include "plugin_flags.h"

namespace cairn::cli {

namespace {

/// Says what is damaged, and nothing otherwise.
bool is_sound(Storage& storage, const Path& path, const Manifest& manifest) {
  const std::vector<std::string> damage = [&] {
    Meter meter("verifying");
    meter.expect(manifest.bytes);
    return find_damage(storage, path, manifest, [&](uint64_t bytes) { meter.add(bytes); });
  }();
  if (damage.empty()) return true;
  for (const std::string& message : damage) log::error("{}", message);
  print_line(fmt::format("{}: {} of {} damaged", path.string(), damage.size(), count_of(manifest.files.size(), "file")),
             Style::red);
  return false;
}

/// Finding a base from elsewhere has hashed all of it.
bool has_sound_base(Storage& storage, PluginPath& plugins, const Path& path, const Manifest& manifest) {
  const std::unique_ptr<Base> base = [&] {
    const Meter meter("finding its base");
    return Base::of(storage, plugins, path, manifest);
  }();
  const Checkpoint& found = base->checkpoint();
  print_line(fmt::format("the base of {} is {}", path.string(), found.path().string()));
  return !found.manifest() || is_sound(storage, found.path(), *found.manifest());
}

}  // namespace

int verify(const VerifyArguments& arguments) {
  Storage& storage = Storage::local();
  PluginPath plugins = plugin_path(arguments.plugin_folders);
  const Path path = resolve_checkpoint(storage, arguments.checkpoint);
  if (!exists(storage, path / kManifestName)) {
    fail(Kind::damaged,
         "{} is missing, so there are no checksums to verify. A model folder from elsewhere never has it.",
         (path / kManifestName).string());
  }
  const Manifest manifest = read_manifest(storage, path);
  if (!is_sound(storage, path, manifest) || (manifest.base && !has_sound_base(storage, plugins, path, manifest)))
    return kExitFailed;
  print_line(fmt::format("{}: OK ({}, {})", path.string(), count_of(manifest.files.size(), "file"),
                         format_size(manifest.bytes)),
             Style::green);
  return 0;
}

}  // namespace cairn::cli
