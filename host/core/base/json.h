// JSON from files that anyone may have written.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace cairn {

using Json = nlohmann::json;

/// Refuses what a plain conversion would wrap or round. Any sum of two such numbers is safe.
int64_t integer_from_json(const Json& json, int64_t least = 0, int64_t most = (int64_t{1} << 62) - 1);

/// Refuses text that is past the limits before it spends time and memory on it.
Json parse_json(std::string_view text);

/// For writers, whose nesting is fixed and whose shapes have been checked: whether the host would read this text back.
bool is_within_limits(std::string_view text);

/// Runs `decode`, and turns whatever it throws into Kind::damaged, naming the file.
void decode_file(const std::filesystem::path& file, const std::function<void()>& decode);

}  // namespace cairn
