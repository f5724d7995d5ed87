// A file past a limit is refused for that reason, by a process that may use only 1 GiB.
#include "cairn/limits.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <ctime>
#include <numeric>

#include "base/json.h"
#include "cairn/json_limits.hpp"
#include "input/forged.h"
#include "json/json.h"
#include "model_folder/whole_tensors.h"
#include "planes/table.h"
#include "plugins/in_memory.h"
#include "xxh3/xxh3.h"
#include "zstd/seek_table.h"

namespace cairn::test {
namespace {

std::string repeated(const std::string& piece, size_t count) {
  std::string text = piece;
  while (text.size() < piece.size() * count) text.append(text, 0, (piece.size() * count) - text.size());
  return text;
}

void write_sparse(const Path& file, uint64_t size) {
  write_file(file, "");
  std::filesystem::resize_file(file, size);
}

/// Leaves a folder from elsewhere that has just this file.
void keep_only(const Forged& folder, const std::string& name, const std::string& contents) {
  for (const std::string& old : names_in(folder.path())) std::filesystem::remove_all(folder / old);
  write_file(folder / name, contents);
}

void keep_header(const Forged& folder, const std::string& header) {
  keep_only(folder, "model.safetensors", safetensors_bytes(header));
}

/// Frames that nobody decodes, so their bytes do not matter.
void keep_frames(const Forged& folder, size_t count, uint32_t stored_size, uint32_t plain_size) {
  std::string table;
  for (const size_t field : {size_t{0x184D2A5E}, (count * 8) + 9}) plugin::append_little_endian<uint32_t>(table, field);
  std::string entry;
  for (const uint32_t field : {stored_size, plain_size}) plugin::append_little_endian(entry, field);
  table += repeated(entry, count);
  plugin::append_little_endian<uint32_t>(table, count);
  table.append("\0\xB1\xEA\x92\x8F", 5);
  keep_only(folder, "model.safetensors.zst", std::string(count * stored_size, 'x') + table);
}

void keep_regions(const Forged& folder, size_t count, uint64_t bytes_each) {
  std::string region("\0\0\0\0\1\0\x08\0\1", 9);  // no name, uint8, one dimension
  plugin::append_little_endian(region, bytes_each);
  std::string table(4, '\0');
  plugin::append_little_endian<uint32_t>(table, count);
  table += repeated(region, count);
  const uint64_t size = table.size();
  for (const uint64_t field : {size, Xxh3::of(table.data(), size)}) {
    plugin::append_little_endian(table, field);
  }
  const std::string signature(plugin::planes::kSignature);
  keep_only(folder, "model.safetensors.planes", signature + table + signature);
}

void give_many_ranks(const Forged& folder, int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  folder.edit(R"("data":1)", fmt::format(R"("data":{})", count));
  folder.edit(R"("world_size":1)", fmt::format(R"("world_size":{})", count));
  folder.edit(R"("rank_sets":[[0]])", fmt::format(R"("rank_sets":[[{}]])", fmt::join(ranks, ",")));
}

struct Excess {
  std::string name;
  std::string reason;
  std::function<void(const Forged&)> make;
};

void PrintTo(const Excess& excess, std::ostream* out) { *out << excess.name; }

const std::string kEmptyTensor = R"("t":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},)";
const std::string kListedTensor =
    R"({"dtype":"float32","layout":[{"ranks":0}],"model":"default","name":"t","role":"weight","shape":[4,2]},)";

const std::vector<Excess> kExcesses{
    {"HeaderSize", "the limit is 100000000",
     [](const Forged& f) { keep_only(f, "model.safetensors", std::string(7, '\0') + "\1"); }},
    {"HeaderNesting", "deeper than the limit of 64",
     [](const Forged& f) { keep_header(f, R"({"a":)" + std::string(1'000'000, '[')); }},
    {"HeaderTensors", "limit of 1000000 tensors",
     [](const Forged& f) { keep_header(f, "{" + repeated(kEmptyTensor, kMaxEntries) + R"("u":{}})"); }},
    {"HeaderDimensions", "limit of 64 dimensions",
     [](const Forged& f) { keep_header(f, R"({"a":{"shape":[)" + repeated("1,", 64) + "1]}}"); }},
    {"IndexSize", "at most 100000000",
     [](const Forged& f) {
       keep_only(f, "notes", "");
       write_sparse(f / "model.safetensors.index.json", uint64_t{2} << 30);
     }},
    {"AttachmentSize", "tokenizer.json has 2.15 GB, more than the limit of 268 MB",
     [](const Forged& f) {
       const std::string file = "cairn/attachments/default/tokenizer.json";
       write_sparse(f / file, uint64_t{2} << 30);
       f.edit(R"("files": [)", fmt::format(R"("files": [{{"name":"{}","size":{},"rank":0,"blocks":"{}"}},)", file,
                                           uint64_t{2} << 30, std::string(size_t{2048} * 16, '0')));
     }},
    {"ManifestSize", "more than the limit of 268 MB",
     [](const Forged& f) { write_sparse(f / "cairn.json", uint64_t{2} << 30); }},
    {"ManifestNesting", "deeper than the limit of 64",
     [](const Forged& f) { f.edit(R"("values": {})", R"("values": )" + std::string(1'000'000, '[')); }},
    {"ManifestTensors", "limit of 1000000 tensors",
     [](const Forged& f) { f.edit(R"("tensors":[)", R"("tensors":[)" + repeated(kListedTensor, kMaxEntries)); }},
    {"ManifestValues", "limit of 20000000 values",
     [](const Forged& f) {
       f.edit(R"("tensors":[)", R"("tensors":[)" + repeated("[" + repeated("{},", 1000) + "{}],", 15'000));
     }},
    {"ManifestDimensions", "limit of 64 dimensions",
     [](const Forged& f) {
       f.edit("[4,2]", "[" + repeated("1,", 64) + "1]");
       // Parsing these first would take more memory than there is.
       f.edit(R"("tensors":[)", R"("tensors":[)" + repeated(kListedTensor, kMaxEntries - 2));
     }},
    {"DimensionsUnderAnEscapedKey", "limit of 64 dimensions",
     [](const Forged& f) { f.edit(R"("shape":[4,2])", R"("\u0073hape":[)" + repeated("1,", 64) + "1]"); }},
    {"TensorName", "longer than the limit of 4096",
     [](const Forged& f) { f.edit(R"("name":"w")", R"("name":")" + std::string(kMaxNameSize + 1, '.') + '"'); }},
    {"FileName", "longer than the limit of 4096",
     [](const Forged& f) { f.edit("default/index.json", std::string(kMaxNameSize + 1, '/')); }},
    {"RowsOfASlice", "overlap or leave a gap",
     [](const Forged& f) {
       f.edit("[4,2]", "[1099511627776,2]");
       f.edit(R"("ranks":0)",
              R"("ranks":0,"slice":{"offset":[0,0],"extent":[1099511627776,1],"begin":0,"end":1099511627776})");
     }},
    {"RanksTimesRules", "placements are past the limit",
     [](const Forged& f) {
       give_many_ranks(f, 50'000);
       f.edit(R"("layout":[)", R"("layout":[)" + repeated(R"({"ranks":0},)", 10'000));
     }},
    {"ZstdFrames", "too many frames", [](const Forged& f) { keep_frames(f, (size_t{1} << 22) + 1, 0, 0); }},
    {"ZstdFrameSize", "larger than the limit", [](const Forged& f) { keep_frames(f, 1, 1 << 17, UINT32_MAX); }},
    {"ZstdRatio", "too short to hold what it claims", [](const Forged& f) { keep_frames(f, 1000, 1, 1 << 26); }},
    {"ZstdPlainSize", "limit of 1 TiB", [](const Forged& f) { keep_frames(f, (1 << 14) + 1, 2048, 1 << 26); }},
    {"PlanesTensors", "limit of 1000000 tensors", [](const Forged& f) { keep_regions(f, kMaxEntries + 1, 0); }},
    {"PlanesPlainSize", "limit of 1 TiB", [](const Forged& f) { keep_regions(f, 1024, uint64_t{1} << 54); }}};

/// Prints the failure on stderr, for the test. Its processor time goes to stdout, which a death test lets through,
/// for the figure in docs/formats.md.
void load_under_a_memory_cap(const Excess& excess) {
  const Forged folder;
  excess.make(folder);
  const rlimit cap{rlim_t{1} << 30, rlim_t{1} << 30};
  if (setrlimit(RLIMIT_DATA, &cap) != 0) return;
  const std::clock_t start = std::clock();
  fmt::print(stderr, "{}\n", failure_to_load(folder.path()));
  fmt::print("{}: {:.3f} s\n", excess.name, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

class MemoryCap : public testing::TestWithParam<Excess> {};

TEST_P(MemoryCap, LeavesRoomToRefuse) {
#ifdef CAIRN_SANITIZED
  GTEST_SKIP() << "a sanitizer's shadow memory counts against the cap";
#endif
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((load_under_a_memory_cap(GetParam()), std::exit(0)), testing::ExitedWithCode(0),
              "^damaged: .*" + GetParam().reason);
}

INSTANTIATE_TEST_SUITE_P(Past, MemoryCap, testing::ValuesIn(kExcesses), testing::PrintToStringParamName());

TEST(Limits, JsonMayReachThemAndWhatIsInStringsDoesNotCount) {
  EXPECT_EQ(json_excess(std::string(64, '[') + std::string(64, ']')), std::nullopt);
  EXPECT_NE(json_excess(std::string(65, '[')), std::nullopt);
  EXPECT_EQ(json_excess("[" + repeated("0,", kMaxEntries - 1) + "0]"), std::nullopt);
  EXPECT_NE(json_excess("[" + repeated("0,", kMaxEntries) + "0]"), std::nullopt);
  EXPECT_EQ(json_excess(R"({"shape": [)" + repeated("1,", 63) + "1]}"), std::nullopt);
  EXPECT_NE(json_excess(R"({"shape": [)" + repeated("1,", 64) + "1]}"), std::nullopt);
  EXPECT_EQ(json_excess(R"(["shape", [)" + repeated("1,", 64) + "1]]"), std::nullopt);
  EXPECT_EQ(json_excess(R"(["\")" + std::string(99, '[') + "\"]"), std::nullopt);
  EXPECT_NE(json_excess(R"(["\\",)" + std::string(99, '[')), std::nullopt);
}

TEST(Limits, JsonWithinThemGivesTheLibrarysOwnTreeAndErrors) {
  for (const char* text : {"7", "[]", R"({"a":[null,true,-1,18446744073709551615,0.5,"\u00e9",[[]],{"b":{}}],"c":1})",
                           R"({"twice":[1],"twice":{"a":2}})"}) {
    EXPECT_EQ(parse_json(text).dump(), Json::parse(text).dump());
  }
  for (const char* text : {"", "[1,", "{} {}"}) EXPECT_THROW(parse_json(text), Json::parse_error) << text;
}

TEST(Limits, AWriterCountsEntriesAndNotCommasInText) {
  EXPECT_TRUE(has_too_many_json_values("[" + repeated("0,", kMaxEntries) + "0]"));
  EXPECT_FALSE(has_too_many_json_values("[\"" + std::string(kMaxEntries, ',') + "\"]"));
}

TEST(Limits, NoCompressedFileIsWrittenThatWouldBeRefused) {
  plugin::FrameIndex index;
  index.add_frame(1, plugin::kMaxPlainSize);
  EXPECT_NO_THROW(plugin::encode_seek_table(index));
  index.add_frame(1, 1);
  EXPECT_THROW(plugin::encode_seek_table(index), plugin::Error);
}

TEST(Limits, NorAnyHeaderOrIndex) {
  using testing::HasSubstr;
  const std::string too_deep = std::string(kMaxJsonDepth, '[') + std::string(kMaxJsonDepth, ']');
  const auto refuses = testing::ThrowsMessage<plugin::Error>(HasSubstr("too large to read back"));
  EXPECT_THAT([&] { plugin::json_file({{"a", too_deep}}); }, refuses);
  EXPECT_THAT([] { plugin::check_readable(std::string(kMaxJsonSize + 1, ' ')); }, refuses);
  const plugin::Entry too_many{"a", kFloat32, Shape(kMaxDimensions + 1, 0)};
  EXPECT_THAT([&] { plugin::encode_header({&too_many, 1}); }, refuses);
}

TEST(Limits, OfManyHeadersAFolderKeepsOnlyWhatItsIndexLists) {
  const std::string shard = safetensors_bytes(R"({"__metadata__":{"a":"b"},)" + kEmptyTensor +
                                              R"("u":{"dtype":"U8","shape":[0],"data_offsets":[0,0]}})");
  plugin::WholeTensorFolder folder("index", {{"t", "first"}, {"u", "second"}},
                                   [&](const std::string&) { return std::make_unique<plugin::MemoryDecoder>(shard); });
  const plugin::TensorFile& first = *folder.find("t").file;
  EXPECT_THAT(keys_of(first.tensors()), testing::ElementsAre("t"));
  EXPECT_THAT(first.metadata(), testing::IsEmpty());
}

}  // namespace
}  // namespace cairn::test
