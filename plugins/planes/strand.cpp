#include "planes/strand.h"

#include <zstd.h>

#include <memory>
#include <new>

namespace cairn::plugin::planes {
namespace {

using Compressor = std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)>;
using Decompressor = std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)>;

size_t checked(size_t result) {
  if (ZSTD_isError(result) == 0) return result;
  throw Error(CAIRN_FAILED, std::string("zstd could not compress: ") + ZSTD_getErrorName(result));
}

template <typename Context>
Context* allocated(Context* context) {
  if (context == nullptr) throw std::bad_alloc();
  return context;
}

/// With the smallest table and the longest matches, zstd finds next to none and soon skips ahead, which leaves its
/// Huffman coder. Levels below 1 skip sooner, but need an experimental parameter to keep that coder on.
Compressor huffman_compressor() {
  Compressor compressor(allocated(ZSTD_createCCtx()), ZSTD_freeCCtx);
  checked(ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_compressionLevel, 1));
  checked(ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_hashLog, ZSTD_cParam_getBounds(ZSTD_c_hashLog).lowerBound));
  checked(ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_minMatch, ZSTD_cParam_getBounds(ZSTD_c_minMatch).upperBound));
  return compressor;
}

void write_frame(ZSTD_CCtx* compressor, Values values, Output& output) {
  char* frame = output.next() + sizeof(uint32_t);
  const size_t size =
      checked(ZSTD_compress2(compressor, frame, (2 * values.size()) + 512, values.data(), values.size()));
  if (size >= values.size()) return write_raw(values, output);
  output.number(static_cast<uint32_t>(size));
  output.advance(size);
}

}  // namespace

void write_raw(Values values, Output& output) {
  output.number(static_cast<uint32_t>(values.size()));
  output.bytes(values);
}

void write_huffman(Values values, Output& output) {
  thread_local const Compressor compressor = huffman_compressor();
  write_frame(compressor.get(), values, output);
}

void write_matched(Values values, int level, Output& output) {
  thread_local const Compressor compressor(allocated(ZSTD_createCCtx()), ZSTD_freeCCtx);
  checked(ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_compressionLevel, level));
  write_frame(compressor.get(), values, output);
}

const uint8_t* read_strand(Input& input, size_t count, uint8_t* room) {
  const Bytes stored = input.bytes(input.number<uint32_t>());
  if (stored.size() == count) return reinterpret_cast<const uint8_t*>(stored.data());

  // Decoding in one call allocates nothing, whatever size or window the frame claims.
  thread_local const Decompressor decompressor(allocated(ZSTD_createDCtx()), ZSTD_freeDCtx);
  const size_t result = ZSTD_decompressDCtx(decompressor.get(), room, count, stored.data(), stored.size());
  if (result == count) return room;
  throw Malformed(ZSTD_isError(result) != 0 ? ZSTD_getErrorName(result) : "a zstd frame is too short");
}

}  // namespace cairn::plugin::planes
