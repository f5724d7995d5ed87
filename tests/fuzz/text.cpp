// An input is something that a person types: a size, a time, a template for a name or a folder, or any name.
#include "base/text.h"

#include <algorithm>
#include <cmath>

#include "cairn/error.h"
#include "config/name_template.h"
#include "fuzz/target.h"

namespace cairn::fuzz {
namespace {

template <typename Body>
bool host_accepts(const Body& body) try {
  body();
  return true;
} catch (const Error& error) {
  require(error.kind() == Error::Kind::usage, error.what());
  return false;
}

void check_quantities(std::string_view text) {
  if (const auto size = parse_size(text)) {
    require(*size >= 0, "a size is not negative");
    const auto shown = static_cast<double>(parse_size(format_size(*size)).value_or(*size));
    require(std::abs(shown - static_cast<double>(*size)) <= shown / 100, "a size is shown to three digits");
  }
  if (const auto seconds = parse_duration(text)) {
    require(*seconds >= 0 && *seconds <= kLongestDuration, "a time fits a clock");
  }
}

void check_templates(const std::string& pattern) {
  host_accepts([&] { run_folder_of({.dir = pattern, .experiment = "e"}); });
  if (!host_accepts([&] { check_name_template(pattern, {.steps = 1}); })) return;
  const std::string first = checkpoint_name(pattern, {1, 0, 1, 0});
  const std::string last = checkpoint_name(pattern, {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX});
  require(first != checkpoint_name(pattern, {2, 0, 2, 0}), "each step has a name of its own");
  for (const std::string& name : {first, last}) {
    require(name.size() <= 160 && name[0] != '.' && name.find_first_of("/\0", 0, 2) == std::string::npos,
            "a name is that of one visible folder");
  }
}

void check_display(std::string_view text) {
  const std::string shown = printable(text);
  const auto is_control = [](unsigned char byte) { return byte < ' ' || byte == 0x7f; };
  require(is_utf8(shown) && std::ranges::none_of(shown, is_control), "what is shown has no control characters");
  require(printable(shown) == shown, "escaping twice is once");
  require(encoding_problem(text) || is_utf8(text), "text that is not UTF-8 is explained");
  near_miss(text, {"steps", "max_shard_size"});
}

}  // namespace

std::vector<std::string> seeds() {
  return {"500MB",
          "1.5 GiB",
          "4096",
          "10m",
          "2 hours",
          "step-{step:06}",
          "{epoch}-{epoch_step}_{episode}",
          "~/{user}/{experiment}/{trial}",
          "é\x1b[2J\n"};
}

void run(std::string_view input) {
  check_quantities(input);
  check_templates(std::string(input));
  check_display(input);
}

}  // namespace cairn::fuzz
