#include "planes/chunk.h"

#include <algorithm>
#include <memory>

#include "planes/elements.h"
#include "xxh3/xxh3.h"

namespace cairn::plugin::planes {
namespace {

constexpr size_t kMaxChunkSize = kMaxPlanes * kPlaneSize;
constexpr size_t kTileSize = PlaneReader::kTileSize;

struct EncodingSpace {
  PlaneWriter writer;
  std::array<PlaneBuffer, kMaxPlanes> planes;
  Scratch<kMaxChunkSize> differences;
  Scratch<encoding_buffer_size(kMaxChunkSize)> other_form;
};

struct DecodingSpace {
  std::array<PlaneReader, kMaxPlanes> readers;
  PlaneBuffer joined;
};

/// One for each thread, so that it stays in that core's cache from chunk to chunk.
template <typename Space>
Space& workspace_of_this_thread() {
  thread_local const auto kept = std::make_unique_for_overwrite<Space>();
  return *kept;
}

/// Whether the sign bit is moved out of the exponent's byte. Differences are integers, so they have none to move.
bool rotates_sign(Form form) { return form == Form::whole; }

Bytes encode_as(Form form, Values bytes, size_t width, int level, char* buffer) {
  Output output(buffer);
  if (width == 1) {
    write_matched(bytes, level, output);
    return output.written();
  }
  EncodingSpace& work = workspace_of_this_thread<EncodingSpace>();
  std::array<uint8_t*, kMaxPlanes> planes{};
  for (size_t i = 0; i < width; ++i) planes[i] = work.planes[i].data();
  const size_t count = bytes.size() / width;
  split(bytes.data(), count, width, rotates_sign(form), planes.data());
  for (size_t i = 0; i < width; ++i) work.writer.write(work.planes[i], count, output);
  return output.written();
}

void decode_unsplit(Form form, Input& input, std::span<uint8_t> plain, Xxh3& checksum) {
  uint8_t* buffer = form == Form::whole ? plain.data() : workspace_of_this_thread<DecodingSpace>().joined.data();
  const uint8_t* values = read_strand(input, plain.size(), buffer);
  if (form == Form::difference) {
    add(values, plain.size(), 1, plain.data());
  } else if (values != buffer) {
    std::copy_n(values, plain.size(), buffer);
  }
  checksum.add(plain.data(), plain.size());
}

using Tiles = std::array<const uint8_t*, kMaxPlanes>;

Tiles next_tiles(std::span<PlaneReader> readers, size_t count) {
  Tiles tiles{};
  for (size_t i = 0; i < readers.size(); ++i) tiles[i] = readers[i].next_tile(count);
  return tiles;
}

/// Elements are joined and hashed in the first-level cache, and streamed out a tile at a time, so that main memory
/// works meanwhile. A tile goes out only once the next is unpacked, whose stores would otherwise queue behind it.
void decode_whole(std::span<PlaneReader> readers, uint8_t* joined, std::span<uint8_t> plain, Xxh3& checksum) {
  constexpr size_t kBatchSize = 32 << 10;
  const size_t width = readers.size();
  const size_t past_line = reinterpret_cast<uintptr_t>(plain.data()) % kCacheLine;
  for (size_t start = 0; start < plain.size(); start += kBatchSize) {
    const std::span batch = plain.subspan(start, std::min(kBatchSize, plain.size() - start));
    size_t streamed = 0;
    const auto stream_up_to = [&](size_t end) {
      stream_out(joined + streamed, end - streamed, batch.data() + streamed);
      streamed = end;
    };
    for (size_t filled = 0; filled < batch.size(); filled += kTileSize * width) {
      const size_t count = std::min(kTileSize, (batch.size() - filled) / width);
      const Tiles tiles = next_tiles(readers, count);
      if (filled > 0) stream_up_to(filled - past_line);
      join(tiles.data(), count, width, rotates_sign(Form::whole), joined + filled);
    }
    stream_up_to(batch.size());
    checksum.add(joined, batch.size());
  }
  finish_streaming();
}

void decode_differences(std::span<PlaneReader> readers, uint8_t* joined, std::span<uint8_t> plain, Xxh3& checksum) {
  const size_t width = readers.size();
  for (size_t start = 0; start < plain.size(); start += kTileSize * width) {
    const size_t count = std::min(kTileSize, (plain.size() - start) / width);
    join(next_tiles(readers, count).data(), count, width, rotates_sign(Form::difference), joined);
    add(joined, count, width, &plain[start]);
    checksum.add(&plain[start], count * width);
  }
}

void decode_planes(Form form, Input& input, size_t width, std::span<uint8_t> plain, Xxh3& checksum) {
  DecodingSpace& work = workspace_of_this_thread<DecodingSpace>();
  const std::span readers(work.readers.data(), width);
  for (PlaneReader& reader : readers) reader.open(input, plain.size() / width);
  (form == Form::whole ? decode_whole : decode_differences)(readers, work.joined.data(), plain, checksum);
  for (const PlaneReader& reader : readers) reader.close();
}

}  // namespace

EncodedChunk encode_chunk(Dtype dtype, Bytes plain, const char* base, int level, char* buffer) {
  const size_t width = plane_count(dtype);
  const Values bytes(reinterpret_cast<const uint8_t*>(plain.data()), plain.size());
  const uint64_t checksum = Xxh3::of(plain.data(), plain.size());
  const Bytes whole = encode_as(Form::whole, bytes, width, level, buffer);
  if (base == nullptr) return {Form::whole, whole, checksum};

  EncodingSpace& work = workspace_of_this_thread<EncodingSpace>();
  subtract(bytes.data(), reinterpret_cast<const uint8_t*>(base), bytes.size() / width, width, work.differences.data());
  const Bytes difference = encode_as(Form::difference, {work.differences.data(), bytes.size()}, width, level,
                                     reinterpret_cast<char*>(work.other_form.data()));
  if (whole.size() <= difference.size()) return {Form::whole, whole, checksum};
  return {Form::difference, {buffer, difference.copy(buffer, difference.size())}, checksum};
}

void decode_chunk(Dtype dtype, const EncodedChunk& chunk, std::span<char> plain) {
  const size_t width = plane_count(dtype);
  const std::span bytes(reinterpret_cast<uint8_t*>(plain.data()), plain.size());
  Input input(chunk.stored);
  Xxh3 checksum;
  width == 1 ? decode_unsplit(chunk.form, input, bytes, checksum)
             : decode_planes(chunk.form, input, width, bytes, checksum);
  input.expect_end();
  if (checksum.value() != chunk.checksum) throw Malformed("its checksum is wrong");
}

}  // namespace cairn::plugin::planes
