#include "base/json.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "base/fail.h"
#include "cairn/json_limits.hpp"

namespace cairn {
namespace {

/// The JSON library starts with a number of its own, and quotes a token of any length.
std::string brief_reason(std::string_view reason) {
  constexpr size_t kEachEnd = 300;
  if (reason.starts_with("[json.")) reason.remove_prefix(reason.find("] ") + 2);
  if (reason.size() <= 2 * kEachEnd) return std::string(reason);
  return fmt::format("{}...{}", reason.substr(0, kEachEnd), reason.substr(reason.size() - kEachEnd));
}

/// Builds a tree from the parser's events. The library's own builder is not public, and its parser with a callback
/// takes quadratic time over a list of objects.
class JsonTreeBuilder {
 public:
  explicit JsonTreeBuilder(Json& root) : member_(&root) {}

  bool null() { return add(nullptr); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(int64_t value) { return add(value); }
  bool number_unsigned(uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*text*/) { return add(value); }
  bool string(std::string& text) { return add(text); }
  bool binary(Json::binary_t& bytes) { return add(bytes); }
  bool start_object(size_t /*size*/) { return open(Json::value_t::object); }
  bool start_array(size_t /*size*/) { return open(Json::value_t::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& key) {
    member_ = &(*open_.back())[key];
    return true;
  }

  template <typename Exception>
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Exception& error) {
    throw error;
  }

 private:
  Json& next_place() { return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *member_; }

  bool add(Json value) {
    next_place() = std::move(value);
    return true;
  }

  bool open(Json::value_t type) {
    open_.push_back(&(next_place() = Json(type)));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<Json*> open_;  // the lists and objects that have not ended
  Json* member_;             // where the value of the last key goes
};

}  // namespace

int64_t integer_from_json(const Json& json, int64_t least, int64_t most) {
  const bool is_int64 = json.is_number_integer() && (!json.is_number_unsigned() || json.get<uint64_t>() <= INT64_MAX);
  if (is_int64 && json.get<int64_t>() >= least && json.get<int64_t>() <= most) return json;
  fail(Kind::damaged, "it has {} where a whole number from {} to {} belongs",
       json.is_number() ? json.dump() : json.type_name(), least, most);
}

Json parse_json(std::string_view text) {
  Json json;
  JsonTreeBuilder builder(json);
  if (const auto excess = parse_within_limits(text, builder)) fail(Kind::damaged, "it {}", *excess);
  return json;
}

bool is_within_limits(std::string_view text) {
  return text.size() <= kMaxWholeFileSize && !has_too_many_json_values(text);
}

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
