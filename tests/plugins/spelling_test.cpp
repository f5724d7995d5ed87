// JSON that is spelled as Cairn writes it takes a shortcut, which must read and refuse just what the parser does.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "plugin_api/round_trip.h"
#include "state/state_json.h"

namespace cairn::test {
namespace {

State state_with_every_field(const std::string& name = "a\"b\\") {
  return state_of({.sharding = 2}, {{{.name = name, .shape = {4, 30}, .frozen = true, .export_name = "out"}},
                                    {{.name = name, .slot = "exp_avg", .role = Role::slot, .shape = {4, 30}}, kSharded},
                                    {{.name = "tied", .shape = {4, 30}, .tied_to = name}},
                                    {.info = {.name = "z", .role = Role::other, .shape = {}}, .ranks = {1}}});
}

/// The text with each character in turn left out, or replaced by one that means something in JSON.
std::vector<std::string> near_misses_of(const std::string& text, size_t begin, size_t end) {
  std::vector<std::string> texts;
  for (size_t i = begin; i < end; ++i) {
    for (const char* other : {"", "0", "-", ",", "\"", "\\", "\x01"})
      texts.push_back(std::string(text).replace(i, 1, other));
  }
  return texts;
}

TEST(CatalogText, IsWhatTheJsonLibraryWouldWriteAndReadsBack) {
  for (const char* name : {"plain", "a\"b\\", "\n\u00e9"}) {
    const std::string text = encode_catalog(*state_with_every_field(name));
    EXPECT_EQ(Json::parse(text).dump(), text);
    EXPECT_EQ(encode_catalog(catalog_from_json(Json::parse(text))), text);
  }
}

TEST(CatalogText, MeansTheSameToTheShortcutAsToTheParser) {
  const std::string text = encode_catalog(*state_with_every_field());
  ASSERT_EQ(encode_catalog(decode_catalog_as_written(text).value()), text);
  const auto unless_refused = [](const std::function<std::string()>& decode) -> std::string {
    try {
      return decode();
    } catch (const std::exception&) {
      return "refused";
    }
  };
  for (const std::string& changed : near_misses_of(text, 0, text.size())) {
    const std::string by_shortcut = unless_refused([&] {
      const std::optional<Catalog> catalog = decode_catalog_as_written(changed);
      return catalog ? encode_catalog(*catalog) : "";
    });
    if (by_shortcut.empty()) continue;
    ASSERT_EQ(by_shortcut, unless_refused([&] { return encode_catalog(catalog_from_json(parse_json(changed))); }))
        << changed;
  }
}

TEST(HeaderAndIndexText, MeansTheSameToTheShortcutAsToTheParser) {
  const State state = state_of({}, {{{.name = "a", .shape = {10}}}, {{.name = "b\"", .shape = {2, 3}}}});
  const Saved saved(plugin_of("ddp_full"), state);
  for (const auto& [name, text] : saved.files()) {
    const auto read_from = [&](const std::string& changed) {
      write_file(saved / name, changed);
      std::string bytes;
      return failure_of([&] { bytes = Opened(saved).read_whole("a"); }).empty() ? bytes : "refused";
    };
    const bool is_index = name.ends_with(".json");
    const size_t begin = is_index ? 0 : sizeof(uint64_t);
    const size_t end = is_index ? text.size() : text.find("  ");
    std::vector<std::string> texts = near_misses_of(text, begin, end);
    // Each takes a file, so only some are tried.
    for (size_t i = 0; i < texts.size(); i += 5) {
      std::string& changed = texts[i];
      // A header keeps its length.
      if (!is_index && changed.size() < text.size()) changed.insert(end, " ");
      // No shortcut takes text that starts with a space.
      std::string respelled = std::string(changed).insert(begin, " ");
      if (!is_index) respelled.erase(end + 1, 1);
      ASSERT_EQ(read_from(changed), read_from(respelled)) << changed;
    }
    EXPECT_NE(read_from(text), "refused");
  }
}

TEST(HeaderAndIndexText, MayNotNameATensorTwice) {
  const State state = state_of({}, {{{.name = "a", .shape = {10}}}, {{.name = "b", .shape = {10}}}});
  const Saved saved(plugin_of("ddp_full"), state);
  for (const auto& [name, text] : saved.files()) {
    write_file(saved / name, std::string(text).replace(text.find("\"b\""), 3, "\"a\""));
    EXPECT_THAT(failure_of([&] { Opened(saved).read_whole("a"); }), testing::HasSubstr("has the key 'a' twice"));
    write_file(saved / name, text);
  }
}

}  // namespace
}  // namespace cairn::test
