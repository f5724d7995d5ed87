#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cairn/config.h"
#include "plugin/library.h"

namespace cairn {

struct OptionValue {
  int64_t integer = 0;
  double number = 0;
  std::string text;
};

/// Names an option for a message, with where it was set.
using OptionTitle = std::function<std::string(const std::string& option)>;

/// A checked value for each of the plugin's options, in order. Any type can be given as text, as the
/// command line and the defaults have nothing else.
std::vector<OptionValue> resolve_options(const Library& library, const std::map<std::string, Value>& given,
                                         const OptionTitle& title);

/// The value in the option's own type.
Value typed_value(const cairn_option& option, const OptionValue& value);

/// What an option takes: "a size", "none|zstd".
std::string describe_type(const cairn_option& option);

}  // namespace cairn
