// Holds JSON to the limits in limits.hpp while nlohmann's parser reads it. The shipped plugins and the host share this
// header, and it is not installed.
#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cairn/limits.hpp"

namespace cairn {

/// Passes the parser's events on to a SAX handler, and stops the parser at the first one that is past a limit.
template <typename Handler>
class LimitedJsonHandler {
 public:
  explicit LimitedJsonHandler(Handler& handler) : handler_(handler) {}

  const std::optional<std::string>& excess() const { return excess_; }

  bool null() { return count_element() && handler_.null(); }
  bool boolean(bool value) { return count_element() && handler_.boolean(value); }
  bool number_integer(int64_t value) { return count_element() && handler_.number_integer(value); }
  bool number_unsigned(uint64_t value) { return count_element() && handler_.number_unsigned(value); }
  bool number_float(double value, const std::string& text) {
    return count_element() && handler_.number_float(value, text);
  }
  bool string(std::string& text) { return count_element() && handler_.string(text); }
  bool binary(nlohmann::json::binary_t& bytes) { return count_element() && handler_.binary(bytes); }

  bool start_object(size_t size) { return open(false) && handler_.start_object(size); }
  bool start_array(size_t size) { return open(follows_shape_key_) && handler_.start_array(size); }

  bool key(std::string& key) {
    follows_shape_key_ = key == "shape";
    return handler_.key(key);
  }

  bool end_object() {
    open_.pop_back();
    return handler_.end_object();
  }

  bool end_array() {
    open_.pop_back();
    return handler_.end_array();
  }

  template <typename Exception>
  bool parse_error(size_t position, const std::string& token, const Exception& error) {
    return handler_.parse_error(position, token, error);
  }

 private:
  /// A list or an object that has not ended yet.
  struct Container {
    size_t elements = 0;
    bool is_shape = false;
  };

  bool open(bool is_shape) {
    if (!count_element() || !count_value()) return false;
    if (open_.size() == kMaxJsonDepth) return stop("is nested deeper than", kMaxJsonDepth, "");
    open_.push_back({.is_shape = is_shape});
    return true;
  }

  bool count_element() {
    follows_shape_key_ = false;
    if (open_.empty()) return true;
    const size_t elements = ++open_.back().elements;
    // A container's first value was counted when it opened, so that an empty container is not free.
    if (elements > 1 && !count_value()) return false;
    if (elements > kMaxEntries) return stop("lists more than", kMaxEntries, " tensors or other entries");
    if (open_.back().is_shape && elements > kMaxDimensions) {
      return stop("has a shape of more than", kMaxDimensions, " dimensions");
    }
    return true;
  }

  bool count_value() { return ++values_ <= kMaxJsonValues || stop("has more than", kMaxJsonValues, " values"); }

  bool stop(const char* what, size_t limit, const char* unit) {
    excess_ = std::string(what).append(" the limit of ").append(std::to_string(limit)).append(unit);
    return false;
  }

  Handler& handler_;
  std::vector<Container> open_;
  size_t values_ = 0;
  bool follows_shape_key_ = false;
  std::optional<std::string> excess_;
};

struct IgnoringJsonHandler {
  bool null() { return true; }
  bool boolean(bool /*value*/) { return true; }
  bool number_integer(int64_t /*value*/) { return true; }
  bool number_unsigned(uint64_t /*value*/) { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) { return true; }
  bool string(std::string& /*text*/) { return true; }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return true; }
  bool start_object(size_t /*size*/) { return true; }
  bool start_array(size_t /*size*/) { return true; }
  bool key(std::string& /*key*/) { return true; }
  bool end_object() { return true; }
  bool end_array() { return true; }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception& /*error*/) { return false; }
};

/// Which limit `text` is past, as the rest of a sentence about it. This keeps none of the values. It stops at the
/// first syntax error, and leaves that for the caller's own parse to report.
inline std::optional<std::string> json_excess(std::string_view text) {
  IgnoringJsonHandler ignore;
  LimitedJsonHandler limited(ignore);
  nlohmann::json::sax_parse(text, &limited);
  return limited.excess();
}

/// Gives `text` to a SAX handler, up to the first limit that it is past. Returns what json_excess would.
template <typename Handler>
std::optional<std::string> parse_within_limits(std::string_view text, Handler& handler) {
  // What a handler builds can take 30 times the size of the text, so a large text is checked before it sees any.
  constexpr size_t kMostToParseAtOnce = size_t{16} << 20;
  if (text.size() > kMostToParseAtOnce) {
    if (auto excess = json_excess(text)) return excess;
  }
  LimitedJsonHandler limited(handler);
  nlohmann::json::sax_parse(text, &limited);
  return limited.excess();
}

/// For a writer that knows its nesting and its shapes to be within the limits. Few texts are long enough to break
/// the other limits, and only those are parsed.
inline bool has_too_many_json_values(std::string_view text) {
  const bool is_long =
      text.size() > kMaxJsonValues || std::cmp_greater_equal(std::ranges::count(text, ','), kMaxEntries);
  return is_long && json_excess(text);
}

}  // namespace cairn
