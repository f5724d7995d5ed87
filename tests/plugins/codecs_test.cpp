// What both compressions must do with a file of several batches, on the host's threads.
#include <gmock/gmock.h>

#include <random>

#include "plugins/host_services.h"
#include "plugins/planes_files.h"

namespace cairn::plugin {
namespace {

using planes::kChunk;

/// The parameter is a value of the option `compression`.
class EveryCodec : public testing::TestWithParam<std::string> {
 protected:
  EveryCodec() {
    add(planes::Region::of_bytes(7), "header!");
    add({"empty", kFloat32, {0, 3}}, "");
    add({"wide", kFloat32, {kChunk + 5}}, planes::nudged(wide_before_, kFloat32, 3));
    add({"scalar", planes::kInt64, {}}, "12345678");
    // Drawing every row would take most of a sanitized run. No two chunks start at the same place in one.
    const std::string row = planes::weights(kBfloat16, kChunk - 1);
    std::string rows;
    for (int i = 0; i < 19; ++i) rows += row;
    add({"narrow", kBfloat16, {19, kChunk - 1}}, rows);
    add({"last", kFloat16, {0}}, "");
  }

  void add(const planes::Region& region, const std::string& bytes) {
    contents_.regions.push_back(region);
    plain_ += bytes;
  }

  std::string compress(size_t step, uint32_t threads) const {
    cairn_host host = host_table();
    host.threads = threads;
    std::string stored;
    auto memory = std::make_unique<MemoryEncoder>(stored);
    const auto file = GetParam() == "zstd" ? zstd_encoder(Host(host), std::move(memory), 1)
                                           : planes::encoder(Host(host), std::move(memory), contents_, base_.get(), 1);
    for (size_t offset = 0; offset < plain_.size(); offset += step) {
      std::string lent = plain_.substr(offset, step);
      file->append(lent);
      lent.assign(lent.size(), '!');  // the host reuses a buffer as soon as the call returns
    }
    file->close();
    return stored;
  }

  std::unique_ptr<Decoder> open(const OneFile& stored) const {
    return GetParam() == "zstd" ? stored.zstd() : planes::decoder(Host(host_table()), stored.plain(), base_.get());
  }

  std::string wide_before_ = planes::weights(kFloat32, kChunk + 5);
  MemoryBase base_{MemoryBase::Tensors{{"wide", wide_before_}}};
  planes::Contents contents_{"default"};
  std::string plain_;
};

INSTANTIATE_TEST_SUITE_P(, EveryCodec, testing::Values("zstd", "planes"),
                         [](const auto& codec) { return codec.param; });

TEST_P(EveryCodec, BytesDependOnNeitherThreadsNorCalls) {
  const std::string stored = compress(plain_.size(), 2);
  EXPECT_TRUE(compress(77'777, 1) == stored);
  EXPECT_TRUE(compress(1'000'003, 8) == stored);
}

TEST_P(EveryCodec, ReadsAnyRangesInOneCall) {
  const OneFile stored(compress(plain_.size(), 2));
  for (uint32_t seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    std::vector<std::string> parts(5);
    std::vector<Range> ranges;
    for (std::string& part : parts) {
      const uint64_t offset = random() % plain_.size();
      part.resize(std::min<uint64_t>(random() % (seed % 2 == 0 ? 100 : 3'000'000), plain_.size() - offset));
      ranges.push_back({offset, part.size(), part.data()});
    }
    open(stored)->read(ranges);
    for (size_t i = 0; i < parts.size(); ++i) EXPECT_TRUE(parts[i] == plain_.substr(ranges[i].offset, ranges[i].count));
  }
  EXPECT_THAT(failure_in([&] { open(stored)->bytes(plain_.size() - 1, 2); }), testing::StartsWith("damaged"));
}

}  // namespace
}  // namespace cairn::plugin
