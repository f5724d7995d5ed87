#include <fmt/format.h>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "checkpoint/listing.h"
#include "commands.h"
#include "output.h"
#include "storage/folder_reader.h"

namespace cairn::cli {

int verify(const VerifyArguments& arguments) {
  Storage& storage = Storage::local();
  const Path path = resolve_checkpoint(storage, arguments.checkpoint);
  const Manifest manifest = read_manifest(storage, path);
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
  if (damaged > 0) {
    print_line(fmt::format("{}: {} of {} damaged", path.string(), damaged, count_of(manifest.files.size(), "file")));
    return 1;
  }
  print_line(fmt::format("{}: OK ({}, {})", path.string(), count_of(manifest.files.size(), "file"),
                         format_size(manifest.bytes)));
  return 0;
}

}  // namespace cairn::cli
