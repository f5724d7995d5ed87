// zstd's seekable format: independent frames, then a table of their sizes. The stock `zstd -d` decodes it.
// Both directions work in parallel and hold a few frames for each thread, whatever the file's size.
#pragma once

#include <cstdint>
#include <memory>

#include "cairn/plugin/host.hpp"
#include "encoding/encoding.h"

namespace cairn::plugin {

/// Plain bytes in each frame but the last. Weights have no distant matches, so larger frames gain nothing.
inline constexpr uint64_t kZstdFrameSize = uint64_t{1} << 20;

/// The stored bytes do not depend on the number of threads.
std::unique_ptr<Encoder> zstd_encoder(Host host, std::unique_ptr<Encoder> stored, int level);
std::unique_ptr<Decoder> zstd_decoder(Host host, std::unique_ptr<Decoder> stored);

}  // namespace cairn::plugin
