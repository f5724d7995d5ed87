#include "config/freeze.h"

#include <fnmatch.h>

#include <regex>

#include "base/fail.h"
#include "base/text.h"
#include "config/check_config.h"

namespace cairn::trainer {
namespace {

std::vector<std::string> names_matching(const std::string& pattern, std::vector<std::string> names) {
  std::erase_if(names, [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) != 0; });
  return names;
}

/// These are valid globs, but never mean what their writer thinks. Nothing if the pattern is none of them.
std::optional<std::string> pitfall_in(const std::string& pattern) {
  if (pattern.find(',') != std::string::npos || (pattern.starts_with('[') && pattern.ends_with(']'))) {
    return R"(which looks like a list. Write one as ["*embed*", "*norm*"], and in a shell put '' around all of it.)";
  }
  if (std::regex_search(pattern, std::regex(R"(\[[^\]]*(\d\d-\d|\d-\d\d))"))) {
    return R"(but a range in brackets is one of single digits. Layers 0 to 11 are ["*.[0-9].*", "*.1[01].*"].)";
  }
  return std::nullopt;
}

/// The usual mistake is to give a module's name, or a part of a name.
std::string suggest_pattern(const std::string& pattern, const std::vector<std::string>& names) {
  for (const std::string& wider : {pattern + ".*", "*" + pattern, "*" + pattern + ".*", "*" + pattern + "*"}) {
    const size_t count = names_matching(wider, names).size();
    if (count > 0 && count < names.size()) return fmt::format("Did you mean '{}'?", wider);
  }
  if (const auto meant = near_miss(pattern, names)) return fmt::format("Did you mean '{}'?", *meant);
  return fmt::format("A pattern covers a whole name, with * for any text. The names are {}.", join_some(names, 8));
}

}  // namespace

std::set<std::string> names_to_freeze(const TrainConfig& config, const std::vector<std::string>& names) {
  std::set<std::string> frozen;
  for (const std::string& pattern : config.train.freeze) {
    if (const auto pitfall = pitfall_in(pattern)) {
      fail(Kind::usage, "{} has the pattern '{}', {}", key_title(config.checkpoints, "train.freeze"),
           printable(pattern), *pitfall);
    }
    const std::vector<std::string> matched = names_matching(pattern, names);
    if (matched.empty()) {
      fail(Kind::usage, "{} has the pattern '{}', which matches no parameter. {}",
           key_title(config.checkpoints, "train.freeze"), printable(pattern), suggest_pattern(pattern, names));
    }
    frozen.insert(matched.begin(), matched.end());
  }
  return frozen;
}

void refuse_to_freeze_everything(const TrainConfig& config) {
  fail(Kind::usage, "{} matches every parameter, which leaves nothing to train. Use fewer or narrower patterns.",
       key_title(config.checkpoints, "train.freeze"));
}

std::string freeze_setting(const LoopConfig& train) {
  std::vector<std::string> quoted;
  for (const std::string& pattern : std::set(train.freeze.begin(), train.freeze.end())) {
    quoted.push_back("'" + pattern + "'");
  }
  return "[" + join(quoted) + "]";
}

}  // namespace cairn::trainer
