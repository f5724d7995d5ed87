// How values pass between the ranks of one job. Unlike JSON's text, CBOR takes strings that are not UTF-8.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "base/json.h"

namespace cairn {

inline std::string to_cbor(const Json& value) {
  std::string bytes;
  Json::to_cbor(value, bytes);
  return bytes;
}

inline Json from_cbor(const std::string& bytes) { return Json::from_cbor(bytes); }

}  // namespace cairn
