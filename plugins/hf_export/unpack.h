#pragma once

#include "cairn/plugin/host.hpp"

namespace cairn::plugin::hf_export {

/// Copies a folder, with its tensor files in their plain form and weights that its config names under the usual names.
void unpack_folder(Host host, const Source& source, const Sink& sink);

}  // namespace cairn::plugin::hf_export
