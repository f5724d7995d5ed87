// Declaring a plugin's options, and reading their values by name.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "cairn/plugin/error.hpp"

namespace cairn::plugin {

// Each default is as a user would write it, without quotes.

constexpr cairn_option flag_option(const char* name, const char* default_value, const char* help) {
  return {sizeof(cairn_option), CAIRN_OPTION_FLAG, name, default_value, help, nullptr, 0, 0};
}

constexpr cairn_option integer_option(const char* name, const char* default_value, const char* help,
                                      int64_t minimum = INT64_MIN, int64_t maximum = INT64_MAX) {
  return {sizeof(cairn_option), CAIRN_OPTION_INTEGER, name, default_value, help, nullptr, minimum, maximum};
}

constexpr cairn_option number_option(const char* name, const char* default_value, const char* help) {
  return {sizeof(cairn_option), CAIRN_OPTION_NUMBER, name, default_value, help, nullptr, 0, 0};
}

/// `choices` is as in "none|zstd".
constexpr cairn_option text_option(const char* name, const char* default_value, const char* help,
                                   const char* choices = nullptr) {
  return {sizeof(cairn_option), CAIRN_OPTION_TEXT, name, default_value, help, choices, 0, 0};
}

constexpr cairn_option size_option(const char* name, const char* default_value, const char* help, int64_t minimum = 0,
                                   int64_t maximum = INT64_MAX) {
  return {sizeof(cairn_option), CAIRN_OPTION_SIZE, name, default_value, help, nullptr, minimum, maximum};
}

/// The values that the host has checked. Valid only during the plugin's constructor.
class Options {
 public:
  Options(std::span<const cairn_option> declared, const cairn_value* const* values)
      : declared_(declared), values_(values) {}

  bool flag(std::string_view name) const { return find(name, CAIRN_OPTION_FLAG).integer != 0; }
  int64_t integer(std::string_view name) const { return find(name, CAIRN_OPTION_INTEGER).integer; }
  double number(std::string_view name) const { return find(name, CAIRN_OPTION_NUMBER).number; }
  std::string text(std::string_view name) const { return find(name, CAIRN_OPTION_TEXT).text; }
  uint64_t size(std::string_view name) const { return static_cast<uint64_t>(find(name, CAIRN_OPTION_SIZE).integer); }

 private:
  const cairn_value& find(std::string_view name, uint32_t type) const {
    for (size_t i = 0; i < declared_.size(); ++i) {
      if (declared_[i].name == name && declared_[i].type == type) return *values_[i];
    }
    throw Error(CAIRN_FAILED,
                "the plugin reads the option '" + std::string(name) + "', but kOptions has none of that name and type");
  }

  std::span<const cairn_option> declared_;
  const cairn_value* const* values_;
};

}  // namespace cairn::plugin
