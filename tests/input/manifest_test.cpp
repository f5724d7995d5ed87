// A manifest with a good checksum may still be forged, so each of its fields is checked.
#include <gmock/gmock.h>

#include <cmath>

#include "checkpoint/host_files.h"
#include "convert/convert.h"
#include "input/forged.h"
#include "manifest/verify.h"
#include "state/state_json.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

TEST(ForgedManifest, ANumberIsNeverWrappedOrRounded) {
  const std::vector<std::pair<std::string, std::string>> edits{
      {R"("format": 1)", R"("format": 0)"},
      {R"("step":0)", R"("step":-1)"},
      {R"("step":0)", R"("step":9223372036854775807)"},
      {R"("sequence":0)", R"("sequence":1e30)"},
      {R"("branch":0)", R"("branch":9223372036854775807)"},
      {R"("data":1)", R"("data":4294967297)"},
      {R"("rank_sets":[[0]])", R"("rank_sets":[[4294967296]])"},
      {R"("ranks":0)", R"("ranks":4294967296)"},
      {R"("ranks":0)", R"("ranks":0,"split":1e30)"},
      {"[4,2]", "[4.5,2]"},
      {"[4,2]", "[true,2]"},
      {R"("rank":0)", R"("rank":-1)"},
      {R"("values": {})", R"("values": {"a":18446744073709551615})"}};
  for (const auto& [before, after] : edits) {
    const Forged folder;
    folder.edit(before, after);
    EXPECT_THAT(failure_to_load(folder.path()), AllOf(StartsWith("damaged"), HasSubstr("where a whole number")))
        << after;
  }
}

TEST(ForgedManifest, EachWayToBeWrongIsToldInAFewPlainWords) {
  const std::string need = R"({"hash":"","path":"","relative":"","position":0})";
  const std::vector<std::array<std::string, 3>> cases{
      {R"("summary": )", R"("Summary": )", "lacks the line 'summary'"},
      {R"("step":0)", R"("stop":0)", "is not valid: key 'step' not found"},
      {R"("name":"")", R"("name":7)", "7 where text belongs"},
      {R"("metrics":{})", R"("metrics":{"loss":"low"})", "metric 'loss' is not a float"},
      {R"("needs":[])", R"("needs":[)" + need + "," + need + "]", "more than one base"},
      {R"("values": {})", R"("values": {"a":{"float":"1.5"}})", "where a value belongs"},
      {R"("values": {})", R"("values": ")" + std::string(100'000, 'x'), "parse error at line 5"},
      {R"("rank_sets":[[0]])", R"("rank_sets":[[1]])", "a rank outside the mesh"},
      {R"("name":"w")", R"("name":"w","export_name":"\u0000")", "an export name that is UTF-8 text"},
      {R"("name":"w")", R"("name":"w","slot":"m")", "a weight or buffer, which has no slot"},
      {R"("ranks":0)", R"("ranks":0,"chunks":[{"dimension":2,"parts":2,"stride":1}])", "does not fit its shape"},
      {R"("ranks":0)", R"("ranks":0,"chunks":[{"dimension":0,"parts":0,"stride":1}])", "does not fit its shape"},
      {R"("ranks":0)", R"("ranks":0,"chunks":[{"dimension":0,"parts":2,"stride":0}])", "does not fit its shape"},
      {R"("ranks":0)", R"("ranks":0,"chunks":[{"dimension":0,"parts":2,"stride":1}])", "more pieces than there are"},
      {R"("blocks":")", R"("blocks":"0)", "not 16 hex digits"},
      {R"("blocks":")", R"("blocks":"0123456789abcdef)", "one checksum for each block"},
      {"model-00001-of-00001.safetensors", "index.json", "lists 'default/index.json' twice"}};
  for (const auto& [before, after, reason] : cases) {
    const Forged folder;
    folder.edit(before, after);
    EXPECT_THAT(failure_to_load(folder.path()), AllOf(StartsWith("damaged"), HasSubstr("cairn.json"), HasSubstr(reason),
                                                      testing::SizeIs(testing::Lt(1000))));
  }
}

TEST(Manifest, SpellsEveryNanAlikeAndRefusesANameThatJsonCannotHold) {
  const std::string text = encode_values({{"a", -std::nan("")}, {"b", HUGE_VAL}, {"c", -HUGE_VAL}});
  EXPECT_EQ(text, R"({"a":{"float":"nan"},"b":{"float":"inf"},"c":{"float":"-inf"}})");
  EXPECT_EQ(encode_values(decode_values(text)), text);
  EXPECT_THAT(failure_of([] { encode_values({{"caf\xe9", 1.0}}); }), AllOf(StartsWith("usage"), HasSubstr("UTF-8")));
}

TEST(Manifest, VerifyingTellsOfEveryByteThatItLists) {
  const Forged checkpoint;
  uint64_t unread = 0;
  for (const FileRecord& file : checkpoint.manifest.files) unread += file.size;
  find_damage(FileSystem::local(), checkpoint.path(), checkpoint.manifest, [&](uint64_t bytes) { unread -= bytes; });
  EXPECT_EQ(unread, 0U);
}

TEST(Manifest, OfAConversionToFewerRanksKeepsEachRanksBuffer) {
  const Declaration buffer{{.model = "default", .name = "mean", .role = Role::buffer, .shape = {2}},
                           {.per_rank = true}};
  const Saved saved(plugin_of("zero_sharded"),
                    std::make_shared<Catalog>(merge_declarations({.data = 3}, {{{0, 1, 2}, {buffer}}})));
  write_file(saved / "cairn.json", encode_manifest(saved.manifest));
  PluginPath plugins;
  Checkpoint source(FileSystem::local(), plugins, saved.path());
  Plugin plugin = plugin_of("ddp_full");
  const Folder folder;
  convert(FileSystem::local(), plugins, source, plugin, 1, {folder / "merged"});

  const State merged = read_manifest(FileSystem::local(), folder / "merged").catalog;
  const Catalog::Entry& stack = (*merged)[merged->find("default", "mean:other_ranks").value()];
  EXPECT_EQ(merged->rank_sets()[stack.rows.value()], (RankList{1, 2}));
}

TEST(ForgedManifest, SizesThatWouldOverflowAreRefused) {
  const Forged folder;
  folder.edit("[4,2]", "[4294967296,4294967296]");
  EXPECT_THAT(failure_to_load(folder.path()), HasSubstr("impossible shape"));

  std::vector<Placed> tensors(32, {{.dtype = kFloat64, .shape = {int64_t{1} << 56}}});
  for (size_t i = 0; i < tensors.size(); ++i) tensors[i].info.name = std::to_string(i);
  EXPECT_THAT(failure_of([&] { state_of({}, tensors); }), HasSubstr("impossibly large"));
}

TEST(ForgedManifest, ANewerVersionIsNotTakenForDamageWhateverItHolds) {
  const Forged folder;
  EXPECT_EQ(failure_to_load(folder.path()), "");
  folder.edit(R"("format": 1)", R"("format": 4294967297)");
  folder.edit(R"("plugin":"ddp_full")", R"("plugins":[])");
  folder.edit(R"("catalog": )", "no JSON at all");
  EXPECT_THAT(failure_to_load(folder.path()),
              AllOf(StartsWith("failed"), HasSubstr("format version 4294967297"), HasSubstr("Use a newer Cairn")));
}

TEST(ForgedManifest, ARanksFileThatHoldsNoValuesIsDamageAndIsNamed) {
  for (const char* text : {"{", R"({"a": []})", R"({"a": {"hex": "x"}})"}) {
    const Folder folder(Texts{{"cairn/ranks/0.json", text}});
    EXPECT_THAT(failure_of([&] { read_rank_values(FolderReader(FileSystem::local(), folder.path()), 0); }),
                AllOf(StartsWith("damaged"), HasSubstr("ranks/0.json")));
  }
}

}  // namespace
}  // namespace cairn::test
