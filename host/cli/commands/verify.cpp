#include "manifest/verify.h"

#include <fmt/format.h>

#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/base.h"
#include "checkpoint/edits.h"
#include "commands.h"
#include "exit_status.h"
#include "output.h"
#include "plugin_flags.h"
#include "repository/parts.h"
#include "repository/resolve.h"
#include "terminal/meter.h"
#include "verify/read_through.h"

namespace cairn::cli {

namespace {

/// Only the plugin knows which files are side files, and verifying must work without it.
void offer_to_accept_edits(Store& store, PluginPath& plugins, const Path& path) {
  try {
    if (find_part(store, path)) return;
    const std::vector<std::string> changed = changed_side_files(Checkpoint(store, plugins, path));
    if (!changed.empty()) log::error("{}", describe_edits(path, changed));
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
}

void name_unlisted_files(Store& store, const Path& path, const Manifest& manifest) {
  const FolderReader folder(store, path, manifest.files);
  const auto is_listed = [&](const std::string& name) { return name == kManifestName || folder.is_recorded(name); };
  const std::vector<std::string> unlisted = survey_folder(store, path, OutsideLinks::all, is_listed).files;
  if (unlisted.empty()) return;
  log::info("these files were added to {}, and have no checksums: {}", path.string(), join_some(unlisted, 200));
}

/// Reports each damaged file. It prints nothing if all are sound.
bool is_sound(Store& store, PluginPath& plugins, const Path& path, const Manifest& manifest) {
  const std::vector<std::string> damage = [&] {
    Meter meter("verifying");
    meter.expect(manifest.bytes);
    return find_damage(store, path, manifest, [&](uint64_t bytes) { meter.add(bytes); });
  }();
  if (damage.empty()) return true;
  for (const std::string& message : damage) log::error("{}", message);
  offer_to_accept_edits(store, plugins, path);
  print_line(fmt::format("{}: {} of {} damaged", path.string(), damage.size(), count_of(manifest.files.size(), "file")),
             Style::red);
  return false;
}

/// A base that has no manifest needs no further check, because finding it has already hashed all of it.
bool has_sound_base(Store& store, PluginPath& plugins, const Path& path, const Manifest& manifest) {
  const std::unique_ptr<Base> base = [&] {
    const Meter meter("finding its base");
    return Base::of(store, plugins, path, manifest);
  }();
  const Checkpoint& found = base->checkpoint();
  print_line(fmt::format("the base of {} is {}", path.string(), found.path().string()));
  return !found.manifest() || is_sound(store, plugins, found.path(), *found.manifest());
}

[[noreturn]] void fail_without_checksums(const Path& path, const SourcePath& source, const std::string& more = {}) {
  if (!source.file.empty()) {
    fail(Kind::damaged, "{} opens, but its format has no checksums to verify.", path.string());
  }
  fail(Kind::damaged,
       "{} is missing, so there are no checksums to verify. A model folder from elsewhere never has it.{}",
       (source.folder / kManifestName).string(), more);
}

/// Another program's checkpoint has no manifest, but its format may have checksums, which its plugin checks as it
/// reads.
int verify_foreign(Store& store, PluginPath& plugins, const Path& path) {
  const SourcePath source = split_source(store, path);
  if (is_checkpoint(store, path)) fail_without_checksums(path, source);
  std::optional<Checkpoint> checkpoint;
  try {
    checkpoint.emplace(store, plugins, path, OutsideLinks::all);
  } catch (const Error& error) {
    if (error.kind() != Kind::usage || !source.file.empty() || !source.part.empty()) throw;
    fail_without_checksums(path, source, std::string("\n") + error.what());
  }
  if (checkpoint->reader().plugin().foreign_extension().finish_checks == nullptr) fail_without_checksums(path, source);
  const Unchecked unchecked = [&] {
    Meter meter("verifying");
    return read_through(*checkpoint, meter);
  }();
  if (source.file.empty() && !unchecked.tensor_files.empty()) {
    fail(Kind::damaged,
         "{} is not verified. What was read of it is sound, but these may hold tensors too, and were not checked: {}. "
         "If Cairn wrote the folder, it has lost its {}. To verify one of PyTorch's files alone, name that file.",
         path.string(), join_some(unchecked.tensor_files, 200), kManifestName);
  }
  if (!unchecked.names.empty()) log::info("these were not checked: {}", join_some(unchecked.names, 200));
  const Catalog& catalog = checkpoint->catalog();
  print_line(fmt::format("{}: OK ({}, {}, read and checked against any checksums that its writer stored)",
                         path.string(), count_of(catalog.size(), "tensor"), format_size(catalog.bytes())),
             Style::green);
  return 0;
}

/// Which files a host should have is written nowhere, so only a job can tell that one is lost.
int verify_part(Store& store, PluginPath& plugins, const Path& path, Manifest manifest, const HostPart& part) {
  const uint64_t bytes_in_all = std::exchange(manifest.bytes, part.bytes_here());
  manifest.files = part.here;
  log::info("{} is only one host's part of a local checkpoint. These files are not here, and are not checked: {}",
            path.string(), join_some(part.absent, 8));
  if (!is_sound(store, plugins, path, manifest)) return kExitFailed;
  print_line(fmt::format("{}: the part on {} is sound ({} of {}, {} of {})", path.string(), part.site.title(),
                         part.here.size(), count_of(part.files_in_all(), "file"), format_size(manifest.bytes),
                         format_size(bytes_in_all)),
             Style::yellow);
  return 0;
}

}  // namespace

int verify(const VerifyArguments& arguments) {
  PluginPath plugins = plugin_path(arguments.plugin_folders);
  RoutingStore store(plugins);
  const Path path = resolve_checkpoint_or_part(store, arguments.checkpoint);
  if (!exists(store, path / kManifestName)) {
    if (arguments.accepted.empty()) return verify_foreign(store, plugins, path);
    fail(Kind::damaged, "{} has no {}, so there are no checksums to verify, and --accept has none to change.",
         path.string(), kManifestName);
  }
  const std::optional<HostPart> part = find_part(store, path);
  if (!arguments.accepted.empty()) {
    if (part) {
      fail(Kind::usage,
           "{} is a local checkpoint, whose manifest must stay the same on every host. Merge each host's {} into a "
           "folder elsewhere, with `cp -r` or `rsync`, and accept the edit there.",
           path.string(), normal_path(path).filename().string());
    }
    accept_edits(store, Checkpoint(store, plugins, path), arguments.accepted);
  }
  const Manifest manifest = read_manifest(store, path);
  name_unlisted_files(store, path, manifest);
  if (part && !part->absent.empty()) return verify_part(store, plugins, path, manifest, *part);
  if (!is_sound(store, plugins, path, manifest) || (manifest.base && !has_sound_base(store, plugins, path, manifest)))
    return kExitFailed;
  print_line(fmt::format("{}: OK ({}, {})", path.string(), count_of(manifest.files.size(), "file"),
                         format_size(manifest.bytes)),
             Style::green);
  return 0;
}

}  // namespace cairn::cli
