// Checkpoints and model folders as a stranger might make them: any contents, under the right checksums.
#pragma once

#include <stdexcept>
#include <string>

#include "base/checksum.h"
#include "checkpoint/side_files.h"
#include "plugin_api/round_trip.h"
#include "plugins/safetensors_bytes.h"
#include "store/file_system.h"

namespace cairn::test {

/// A sound ddp_full checkpoint of one tensor, default/w, of the shape [4, 2].
struct Forged : Saved {
  Forged() : Saved(plugin_of("ddp_full"), state_of({}, {{{.name = "w", .shape = {4, 2}}}})) {
    write_file(path() / "cairn.json", encode_manifest(manifest));
  }

  /// Replaces the first `before` in the manifest.
  void edit(const std::string& before, const std::string& after) const {
    std::string body = (*this)["cairn.json"];
    body.erase(0, body.find('\n') + 1);
    const size_t place = body.find(before);
    if (place == std::string::npos) throw std::logic_error("the manifest has no " + before);
    body.replace(place, before.size(), after);
    write_file(path() / "cairn.json", R"({"checksum": ")" + to_hex(checksum(body)) + "\",\n" + body);
  }
};

/// As failure_of, for opening a folder and reading its attachments and the first element of its first tensor.
inline std::string failure_to_load(const Path& folder) {
  return failure_of([&] {
    PluginPath plugins;
    Checkpoint checkpoint(FileSystem::local(), plugins, folder);
    read_side_files(checkpoint);
    Slice first = Slice::whole(checkpoint.catalog()[0].shape);
    first.end = 1;
    std::array<std::byte, 8> element{};
    checkpoint.reader().read({{0, first, element.data()}});
  });
}

}  // namespace cairn::test
