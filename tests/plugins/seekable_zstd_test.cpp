#include <gmock/gmock.h>
#include <zstd.h>

#include "encoding/little_endian.h"
#include "plugins/host_services.h"
#include "store/file_system.h"

namespace cairn::plugin {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

std::string compressible(uint64_t size) {
  std::string bytes(size, '\0');
  for (uint64_t i = 0; i < size; ++i) bytes[i] = static_cast<char>((i * i * 0x9E3779B97F4A7C15U) >> 60);
  return bytes;
}

std::string compress(Bytes plain) {
  const Folder folder;
  FolderWriter writer(FileSystem::local(), folder.path(), 0);
  Boundary boundary("common");
  const SinkTable sink(writer, boundary);
  const auto encoder = zstd_encoder(Host(host_table()), plain_encoder(Sink(*sink.abi()), "file", 0), 1);
  encoder->append(plain);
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
