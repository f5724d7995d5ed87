#include "base/json.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "cairn/limits.hpp"

namespace cairn {
namespace {

/// The JSON library starts with a number of its own, and quotes a token of any length.
std::string brief_reason(std::string_view reason) {
  constexpr size_t kEachEnd = 300;
  if (reason.starts_with("[json.")) reason.remove_prefix(reason.find("] ") + 2);
  if (reason.size() <= 2 * kEachEnd) return std::string(reason);
  return fmt::format("{}...{}", reason.substr(0, kEachEnd), reason.substr(reason.size() - kEachEnd));
}

}  // namespace

int64_t integer_from_json(const Json& json, int64_t least, int64_t most) {
  const bool is_int64 = json.is_number_integer() && (!json.is_number_unsigned() || json.get<uint64_t>() <= INT64_MAX);
  if (is_int64 && json.get<int64_t>() >= least && json.get<int64_t>() <= most) return json;
  fail(Kind::damaged, "it has {} where a whole number from {} to {} belongs",
       json.is_number() ? json.dump() : json.type_name(), least, most);
}

Json parse_json(std::string_view text) {
  if (const auto excess = json_excess(text)) fail(Kind::damaged, "it {}", *excess);
  return Json::parse(text);
}

bool is_within_limits(std::string_view text) { return text.size() <= kMaxWholeFileSize && !json_excess(text); }

void decode_file(const std::filesystem::path& file, const std::function<void()>& decode) {
  try {
    decode();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail(Kind::damaged, "{} is not valid: {}", file.string(), brief_reason(error.what()));
  }
}

}  // namespace cairn
