#include <fmt/format.h>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/base.h"
#include "checkpoint/listing.h"
#include "commands.h"
#include "output.h"
#include "storage/folder_reader.h"

namespace cairn::cli {

namespace {

bool is_sound(Storage& storage, const Path& path, const Manifest& manifest) {
  const FolderReader folder(storage, path, manifest.files);
  uint64_t damaged = 0;
  for (const FileRecord& file : manifest.files) {
    try {
      const cairn_range whole{0, file.size, nullptr};
      folder.read(file.name, {&whole, 1});
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged) throw;
      log::error("{}", error.what());
      ++damaged;
    }
  }
  const std::string files = count_of(manifest.files.size(), "file");
  print_line(damaged > 0 ? fmt::format("{}: {} of {} damaged", path.string(), damaged, files)
                         : fmt::format("{}: OK ({}, {})", path.string(), files, format_size(manifest.bytes)));
  return damaged == 0;
}

/// Finding a base from elsewhere has hashed all of it.
bool has_sound_base(Storage& storage, const Path& path, const Manifest& manifest) {
  PluginPath plugins;
  const std::unique_ptr<Base> base = Base::of(storage, plugins, path, manifest);
  const Checkpoint& found = base->checkpoint();
  print_line("its base is " + found.path().string());
  return !found.manifest() || is_sound(storage, found.path(), *found.manifest());
}

}  // namespace

int verify(const VerifyArguments& arguments) {
  Storage& storage = Storage::local();
  const Path path = resolve_checkpoint(storage, arguments.checkpoint);
  const Manifest manifest = read_manifest(storage, path);
  return is_sound(storage, path, manifest) && (!manifest.base || has_sound_base(storage, path, manifest)) ? 0 : 1;
}

}  // namespace cairn::cli
