// How tensor files are compressed. A stored file's name is its plain name and its compression's suffix.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cairn/plugin/host.hpp"
#include "shards/shards.h"

namespace cairn::plugin {

/// How write_shards is to create its files. `compression` is the value of the option of that name.
CreateFile compressed_files(Host host, std::string_view compression, int level);

/// The plain name of a stored tensor file. Nothing for any other file.
std::optional<std::string> plain_name(const std::string& stored);

/// Whether a tensor file of this plain name is there, in any form.
bool has_tensor_file(const Source& source, const std::string& plain);

/// Opens a tensor file by its plain name, in whatever form it has. Null if it is not there.
std::unique_ptr<Decoder> open_tensor_file(Host host, const Source& source, const std::string& plain);

}  // namespace cairn::plugin
