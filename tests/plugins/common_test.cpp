// The parts that the plugins share.

#include <gmock/gmock.h>
#include <zstd.h>

#include <atomic>

#include "common/balance.h"
#include "common/read_batch.h"
#include "common/seekable_zstd.h"
#include "common/shards.h"
#include "plugin/host_table.h"
#include "plugin_api/random_slices.h"
#include "plugin_api/round_trip.h"
#include "safetensors_bytes.h"

// Here the plugins' names hide the host's, many of which are the same.
namespace cairn::plugin {
namespace {

using namespace cairn::test;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

/// As failure_of, for code that the host would reach through a plugin.
std::string failure_in(const std::function<void()>& body) {
  return failure_of(
      [&] { Boundary("common").call([&](cairn_message* message) { return detail::guard(message, body); }); });
}

/// A folder with one file, as the host lends it to a plugin.
struct OneFile {
  explicit OneFile(const std::string& bytes) : folder(Texts{{"file", bytes}}) {}

  std::unique_ptr<Decoder> plain() const { return plain_decoder(Source(*source.abi()), "file"); }
  std::unique_ptr<Decoder> zstd() const { return zstd_decoder(Host(host_table()), plain()); }

  Folder folder;
  std::atomic<int> reads = 0;
  FaultyStorage storage{[this](std::string_view operation, const Path&) { reads += operation == "open" ? 1 : 0; }};
  FolderReader files{storage, folder.path()};
  Boundary boundary{"common"};
  SourceTable source{files, boundary};
};

// ---- safetensors --------------------------------------------------------------------------------

std::string parse_failure(const std::string& bytes) {
  return failure_in([&] { const TensorFile file(OneFile(bytes).plain()); });
}

std::string tensor_json(const std::string& key, const std::string& shape, const std::string& offsets) {
  return "\"" + key + R"(":{"dtype":"U8","shape":)" + shape + R"(,"data_offsets":)" + offsets + "}";
}

TEST(Safetensors, AHeaderIsPaddedWithSpacesAndReadsBack) {
  const std::vector<Entry> entries{{"a\n\"", kFloat32, {2}, {{"note", "\\"}}}, {"scalar", kBfloat16, {}}};
  const std::string header = encode_header(entries);
  EXPECT_EQ(header.size(), 4096U);
  EXPECT_EQ(header.back(), ' ');

  OneFile stored(header + std::string(10, 'x'));
  const TensorFile file(stored.plain());
  EXPECT_EQ(file.at("a\n\"", kFloat32, {2}).offset, 4096U);
  EXPECT_EQ(file.at("scalar", kBfloat16, {}).offset, 4104U);
  EXPECT_EQ(file.metadata(), (Texts{{"format", "pt"}, {"note", "\\"}}));
}

TEST(Safetensors, AcceptsAnyKeyOrderNullMetadataAndEmptyTensors) {
  const std::string header = "{" + tensor_json("late", "[2]", "[1,3]") + R"(,"__metadata__":null,)" +
                             tensor_json("empty", "[0,9]", "[1,1]") +
                             R"(,"early":{"data_offsets":[0,1],"new":[{}],"shape":[],"dtype":"I8"}})";
  OneFile stored(safetensors_bytes(header, "abc"));
  EXPECT_EQ(TensorFile(stored.plain()).at("late").offset, 8 + header.size() + 1);
  EXPECT_EQ(parse_failure(safetensors_bytes("{}")), "");
}

TEST(Safetensors, EachWayToBeWrongHasItsMessage) {
  const std::string a = tensor_json("a", "[2]", "[0,2]");
  const auto with = [](const std::string& members, size_t data = 2) {
    return safetensors_bytes("{" + members + "}", std::string(data, 'x'));
  };
  std::string many_dimensions = "[1";
  for (int i = 0; i < 64; ++i) many_dimensions += ",1";

  const std::vector<std::pair<std::string, std::string>> cases{
      {"short", "is truncated"},
      {with(a).substr(0, 20), "is truncated"},
      {with(a, 1), "is truncated"},
      {with(a, 3), "1 bytes after its last tensor"},
      {std::string(16, '\xff'), "the limit is 100000000"},
      {safetensors_bytes("[]"), "not a JSON object"},
      {safetensors_bytes("{} x"), "not valid JSON"},
      {safetensors_bytes(std::string("{}\0\0", 4)), "NUL"},
      {with(tensor_json("\xff", "[2]", "[0,2]")), "not valid JSON"},
      {with(tensor_json("a\\u0000b", "[2]", "[0,2]")), "NUL"},
      {with(a + "," + a), "'a' twice"},
      {with(R"("a":{"x":)" + std::string(10'000, '[')), "nested"},
      {with(R"("__metadata__":{"step":1})"), "strings to strings"},
      {with(R"("a":1)"), "not an object"},
      {with(R"("a":{"dtype":"U8","shape":[2]})"), "needs a dtype, a shape and two data_offsets"},
      {with(tensor_json("a", "[2]", "[0,1,2]")), "two data_offsets"},
      {with(tensor_json("a", "[-2]", "[0,2]")), "list of counts"},
      {with(tensor_json("a", "[2.0]", "[0,2]")), "list of counts"},
      {with(tensor_json("a", "{\"x\":2}", "[0,2]")), "list of counts"},
      {with(tensor_json("a", many_dimensions + "]", "[0,1]")), "limit of 64 dimensions"},
      {with(tensor_json("a", "[2]", "[0,18446744073709551615]")), "list of counts"},
      {with(tensor_json("a", "[4294967296,4294967296]", "[0,0]")), "impossibly large"},
      {with(tensor_json("a", "[3]", "[0,2]")), "do not match"},
      {with(tensor_json("a", "[2]", "[2,0]")), "do not match"},
      {with(a + "," + tensor_json("b", "[2]", "[1,3]"), 3), "'b' overlaps"},
      {with(a + "," + tensor_json("b", "[2]", "[3,5]"), 5), "'b' has a hole"},
  };
  for (const auto& [bytes, reason] : cases) {
    EXPECT_THAT(parse_failure(bytes), AllOf(StartsWith("damaged"), HasSubstr("/file"), HasSubstr(reason)));
  }
}

TEST(Safetensors, RefusesANameThatIsNotUtf8) {
  EXPECT_THAT(failure_in([] { check_storable("a\xff", kFloat32, 1); }),
              AllOf(StartsWith("usage"), HasSubstr("not valid UTF-8")));
}

// ---- Shards -------------------------------------------------------------------------------------

Entry entry_of(const Item& item) {
  return {std::string(item.tensor % 200, '"') + std::to_string(item.tensor), item.dtype, item.slice.extent};
}

TEST(Shards, OnlyALoneTensorExceedsTheLimitAndAllAreAligned) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<Item> items;
    for (uint64_t i = 0; i < 100; ++i) {
      const Shape shape{random_between(random, 0, random() % 10 == 0 ? 5000 : 20)};
      items.push_back({i, kDtypes[random() % kDtypes.size()].dtype, Slice::whole(shape)});
    }
    const auto limit = static_cast<uint64_t>(random_between(random, 1, 30'000));

    size_t placed = 0;
    for (const Shard& shard : cut_into_shards(items, entry_of, limit)) {
      std::vector<Entry> entries;
      uint64_t data = 0;
      for (const Item& item : shard.items) {
        EXPECT_EQ(data % element_size(item.dtype), 0U);
        entries.push_back(entry_of(item));
        data += item.byte_count();
      }
      EXPECT_TRUE(entries.size() == 1 || encode_header(entries).size() + data <= limit);
      placed += entries.size();
    }
    EXPECT_EQ(placed, items.size());
  }
}

TEST(Shards, AFileMayReachTheLimitExactly) {
  const std::vector<Item> items{{0, kFloat32, Slice::whole({100})}, {1, kFloat32, Slice::whole({100})}};
  EXPECT_EQ(cut_into_shards(items, entry_of, 4096 + 800).size(), 1U);
  EXPECT_EQ(cut_into_shards(items, entry_of, 4096 + 799).size(), 2U);
}

// ---- Balancing ----------------------------------------------------------------------------------

TEST(Balance, CountsWhatARankWritesForOtherSets) {
  const RankList ranks{0, 1, 2};
  const cairn_ranks all{ranks.data(), 3, 0};
  const cairn_ranks last_two{&ranks[1], 2, 1};
  EXPECT_THAT(balance(std::vector<Job>{{5, all}, {9, last_two}, {8, all}, {1, last_two}}), ElementsAre(2, 1, 0, 2));
}

TEST(Balance, MakesRoomForJobsThatHaveNoChoice) {
  const RankList ranks{0, 1};
  EXPECT_THAT(balance(std::vector<Job>{{9, {ranks.data(), 2, 0}}, {8, {ranks.data(), 1, 1}}}), ElementsAre(1, 0));
}

// ---- Reading ------------------------------------------------------------------------------------

TEST(ReadBatch, HoldsABoundedNumberOfRanges) {
  constexpr int64_t kRows = ReadBatch::kMaxRanges + 10;
  std::string matrix;
  for (int64_t row = 0; row < kRows; ++row) matrix += "ab";
  OneFile stored(matrix);
  const auto file = stored.plain();
  const StoredSlice whole{Slice::whole({kRows, 2}), file.get(), 0};

  std::string column(kRows, '\0');
  ReadBatch batch{Host(host_table())};
  batch.add("it", {CAIRN_UINT, 8}, {{0, 1}, {kRows, 1}, 0, kRows}, column.data(), {&whole, 1});
  batch.finish();
  EXPECT_TRUE(column == std::string(kRows, 'b'));
  EXPECT_EQ(stored.reads, 2);
}

TEST(ReadBatch, NamesTheTensorWhoseSlicesLeaveAGapOrOverlap) {
  OneFile stored(std::string(200, 'x'));
  const auto file = stored.plain();
  const auto failure_with = [&](int64_t begin, int64_t end) {
    const std::array<StoredSlice, 2> halves{
        {{{{0}, {200}, 0, 100}, file.get(), 0}, {{{0}, {200}, begin, end}, file.get(), 100}}};
    std::string whole(200, '\0');
    return failure_in(
        [&] { ReadBatch(Host(host_table())).add("'w'", {CAIRN_UINT, 8}, Slice::whole({200}), whole.data(), halves); });
  };
  EXPECT_EQ(failure_with(100, 200), "");
  EXPECT_THAT(failure_with(103, 200), HasSubstr("'w' leave a gap of 3 elements"));
  EXPECT_THAT(failure_with(99, 199), HasSubstr("'w' overlap"));
}

// ---- zstd ---------------------------------------------------------------------------------------

std::string compressible(uint64_t size) {
  std::string bytes(size, '\0');
  for (uint64_t i = 0; i < size; ++i) bytes[i] = static_cast<char>((i * i * 0x9E3779B97F4A7C15U) >> 60);
  return bytes;
}

std::string compress(Bytes plain, size_t step = SIZE_MAX / 2, uint32_t threads = 2) {
  cairn_host host = host_table();
  host.threads = threads;
  const Folder folder;
  FolderWriter writer(Storage::local(), folder.path(), 0);
  Boundary boundary("common");
  const SinkTable sink(writer, boundary);
  const auto encoder = zstd_encoder(Host(host), plain_encoder(Sink(*sink.abi()), "file", 0), 1);
  for (size_t offset = 0; offset < plain.size(); offset += step) encoder->append(plain.substr(offset, step));
  encoder->close();
  return folder["file"];
}

TEST(SeekableZstd, AnyDecoderReadsItAtAnyLength) {
  for (const uint64_t size : {uint64_t{0}, uint64_t{1}, kZstdFrameSize, (8 * kZstdFrameSize) + 1}) {
    const std::string plain = compressible(size);
    const std::string stored = compress(plain);
    std::string decoded(size, '\0');
    EXPECT_EQ(ZSTD_decompress(decoded.data(), size, stored.data(), stored.size()), size);
    EXPECT_TRUE(decoded == plain) << size;
    EXPECT_TRUE(OneFile(stored).zstd()->bytes(0, size) == plain) << size;
    EXPECT_LT(stored.size(), (size * 6 / 10) + 100);
  }
}

TEST(SeekableZstd, BytesDependOnNeitherThreadsNorCalls) {
  const std::string plain = compressible((5 * kZstdFrameSize) + 3);
  EXPECT_TRUE(compress(plain, 77'777, 1) == compress(plain, 3 * kZstdFrameSize, 8));
}

TEST(SeekableZstd, ReadsAnyRangesInOneCall) {
  const std::string plain = compressible((6 * kZstdFrameSize) + 123);
  OneFile stored(compress(plain));
  for (uint32_t seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> parts(5);
    std::vector<Range> ranges;
    for (std::string& part : parts) {
      const uint64_t offset = random() % plain.size();
      part.resize(std::min<uint64_t>(random() % (seed % 2 == 0 ? 100 : 3 * kZstdFrameSize), plain.size() - offset));
      ranges.push_back({offset, part.size(), part.data()});
    }
    stored.zstd()->read(ranges);
    for (size_t i = 0; i < parts.size(); ++i) EXPECT_TRUE(parts[i] == plain.substr(ranges[i].offset, ranges[i].count));
  }
  EXPECT_THAT(failure_in([&] { stored.zstd()->bytes(plain.size() - 1, 2); }), StartsWith("damaged"));
}

TEST(SeekableZstd, DamageSpoilsOnlyItsOwnFrame) {
  const std::string plain = compressible(2 * kZstdFrameSize);
  std::string bytes = compress(plain);
  bytes[1000] ^= 1;
  OneFile stored(bytes);
  EXPECT_THAT(failure_in([&] { stored.zstd()->bytes(0, 1); }), HasSubstr("/file is damaged in frame 0"));
  EXPECT_EQ(stored.zstd()->bytes(kZstdFrameSize, 9), plain.substr(kZstdFrameSize, 9));
}

TEST(SeekableZstd, NoChangedByteOrTruncationGoesUnnoticed) {
  const std::string good = compress(compressible(300));
  const auto failure_with = [](const std::string& bytes) {
    return failure_in([&] {
      OneFile stored(bytes);
      const auto decoder = stored.zstd();
      decoder->bytes(0, decoder->size());
    });
  };
  for (size_t i = 0; i < good.size(); ++i) {
    std::string changed = good;
    changed[i] = static_cast<char>(~changed[i]);
    EXPECT_THAT(failure_with(changed), StartsWith("damaged")) << "byte " << i;
    EXPECT_THAT(failure_with(good.substr(0, i)), HasSubstr("truncated")) << "length " << i;
  }
}

TEST(SeekableZstd, AnOversizedFrameIsRefusedOnOpening) {
  std::string bytes = compress("text");
  bytes[bytes.size() - 10] = '\x7f';  // the top byte of the frame's plain size
  EXPECT_THAT(failure_in([&] { OneFile(bytes).zstd(); }), HasSubstr("larger than the limit"));
}

}  // namespace
}  // namespace cairn::plugin
