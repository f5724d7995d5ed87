#include "group/agreement.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "group/alike.h"

namespace cairn {
namespace {

/// Ranks whose settings are all the same.
struct AgreeingRanks {
  std::vector<uint32_t> ranks;
  std::vector<NamedSetting> settings;
};

/// Two lines for each setting. Printable text has no newline of its own.
std::string encode_settings(const std::vector<NamedSetting>& settings) {
  std::string text;
  for (const auto& [key, value] : settings) text += fmt::format("{}\n{}\n", printable(key), printable(value));
  return text;
}

std::vector<NamedSetting> decode_settings(const std::string& text) {
  const std::vector<std::string> lines = split(text, '\n');
  std::vector<NamedSetting> settings;
  for (size_t i = 0; i + 1 < lines.size(); i += 2) settings.push_back({lines[i], lines[i + 1]});
  return settings;
}

std::optional<std::string> disagreement_on(const std::string& key, const std::vector<AgreeingRanks>& sets) {
  std::vector<std::string> values;
  std::map<std::string, std::vector<uint32_t>> ranks_with;
  for (const auto& [ranks, settings] : sets) {
    const auto setting = std::ranges::find(settings, key, &NamedSetting::key);
    if (setting == settings.end()) return std::nullopt;
    std::vector<uint32_t>& alike = ranks_with[setting->value];
    if (alike.empty()) values.push_back(setting->value);
    alike.insert(alike.end(), ranks.begin(), ranks.end());
  }
  if (values.size() == 1) return std::nullopt;

  std::vector<std::string> sides;
  for (const std::string& value : values) {
    std::vector<uint32_t>& ranks = ranks_with[value];
    std::ranges::sort(ranks);
    sides.push_back(fmt::format("{} on rank{} {}", value, ranks.size() == 1 ? "" : "s", format_ranks(ranks)));
  }
  return fmt::format("{} is {}, but {}", key, sides.front(), join_some({sides.begin() + 1, sides.end()}));
}

}  // namespace

std::vector<std::string> find_disagreements(Group& group, const std::vector<NamedSetting>& mine) {
  const std::string text = encode_settings(mine);
  if (same_everywhere(group, text)) return {};

  std::vector<AgreeingRanks> sets;
  for (auto& [ranks, theirs] : distinct_texts(group, text)) sets.push_back({std::move(ranks), decode_settings(theirs)});
  std::vector<std::string> lines;
  for (const NamedSetting& setting : sets.front().settings) {
    if (auto line = disagreement_on(setting.key, sets)) lines.push_back(std::move(*line));
  }
  return lines;
}

}  // namespace cairn
