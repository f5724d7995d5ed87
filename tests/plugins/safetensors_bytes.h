#pragma once

#include <string>

#include "encoding/little_endian.h"

namespace cairn::test {

/// A file as another program might write it: unpadded, and with any header at all.
inline std::string safetensors_bytes(const std::string& header, const std::string& data = "") {
  std::string bytes;
  plugin::append_little_endian<uint64_t>(bytes, header.size());
  return bytes + header + data;
}

/// A file of one tensor of two bytes. `key` is put into its JSON as it is.
inline std::string file_with_tensor(const std::string& key, const std::string& data = "ok",
                                    const std::string& dtype = "U8") {
  return safetensors_bytes("{\"" + key + R"(":{"dtype":")" + dtype + R"(","shape":[2],"data_offsets":[0,2]}})", data);
}

}  // namespace cairn::test
