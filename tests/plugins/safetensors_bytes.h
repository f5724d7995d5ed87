#pragma once

#include <string>

#include "common/little_endian.h"

namespace cairn::test {

/// A file as another program might write it: unpadded, and with any header at all.
inline std::string safetensors_bytes(const std::string& header, const std::string& data = "") {
  std::string bytes;
  plugin::append_little_endian<uint64_t>(bytes, header.size());
  return bytes + header + data;
}

}  // namespace cairn::test
