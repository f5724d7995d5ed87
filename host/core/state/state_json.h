// Catalogs and values as JSON, for manifests and for other ranks. docs/formats.md has the fields.
// Decoding throws nlohmann's exceptions for a missing field or a wrong type.
#pragma once

#include "base/json.h"
#include "state/catalog.h"
#include "state/local_state.h"

namespace cairn {

std::string encode_catalog(const Catalog& catalog);
Json catalog_to_json(const Catalog& catalog);
Catalog catalog_from_json(const Json& json);
/// Much faster than by way of a tree. Gives nothing unless the text is spelled as encode_catalog usually spells it.
std::optional<Catalog> decode_catalog_as_written(std::string_view text);

Json value_to_json(const Value& value);
Value value_from_json(const Json& json);
/// For a value that must be text or other bytes.
std::string bytes_from_json(const Json& json);
Json values_to_json(const Values& values);
Values values_from_json(const Json& json);

std::string encode_values(const Values& values);
Values decode_values(std::string_view text);

std::string encode_declarations(const std::vector<Declaration>& declarations);
std::vector<Declaration> decode_declarations(std::string_view text);

}  // namespace cairn
