// Catalogs and values as JSON, for manifests and for other ranks. docs/formats.md has the fields.
// Decoding throws nlohmann's exceptions for a missing field or a wrong type.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "state/catalog.h"
#include "state/local_state.h"

namespace cairn {

using Json = nlohmann::json;

Json catalog_to_json(const Catalog& catalog);
Catalog catalog_from_json(const Json& json);

Json value_to_json(const Value& value);
Value value_from_json(const Json& json);
Json values_to_json(const Values& values);
Values values_from_json(const Json& json);

std::string encode_values(const Values& values);
Values decode_values(std::string_view text);

std::string encode_declarations(const std::vector<Declaration>& declarations);
std::vector<Declaration> decode_declarations(std::string_view text);

/// Refuses what a plain conversion would wrap or round. Any sum of two such numbers is safe.
int64_t integer_from_json(const Json& json, int64_t least = 0, int64_t most = (int64_t{1} << 62) - 1);

/// Refuses text that is past the limits before it spends time and memory on it.
Json parse_json(std::string_view text);

}  // namespace cairn
