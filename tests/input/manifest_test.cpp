// A manifest with a good checksum is still a stranger's word.
#include <gmock/gmock.h>

#include "checkpoint/host_files.h"
#include "input/forged.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

TEST(ForgedManifest, ANumberIsNeverWrappedOrRounded) {
  const std::vector<std::pair<std::string, std::string>> edits{
      {R"("format":1)", R"("format":0)"},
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
  folder.edit(R"("format":1)", R"("format":4294967297)");
  folder.edit(R"("plugin":"ddp_full")", R"("plugins":[])");
  folder.edit(R"("catalog": )", "no JSON at all");
  EXPECT_THAT(failure_to_load(folder.path()),
              AllOf(StartsWith("failed"), HasSubstr("format version 4294967297"), HasSubstr("Use a newer Cairn")));
}

TEST(ForgedManifest, ARanksFileThatHoldsNoValuesIsDamageAndIsNamed) {
  for (const char* text : {"{", R"({"a": []})", R"({"a": {"hex": "x"}})"}) {
    const Folder folder(Texts{{"cairn/ranks/0.json", text}});
    EXPECT_THAT(failure_of([&] { read_rank_values(FolderReader(Storage::local(), folder.path()), 0); }),
                AllOf(StartsWith("damaged"), HasSubstr("ranks/0.json")));
  }
}

}  // namespace
}  // namespace cairn::test
