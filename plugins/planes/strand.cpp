#include "planes/strand.h"

#include <zstd.h>

#include "zstd/contexts.h"

namespace cairn::plugin::planes {
namespace {

/// With the smallest table and the longest matches, zstd finds next to none and soon skips ahead, which leaves its
/// Huffman coder. Levels below 1 skip sooner, but need an experimental parameter to keep that coder on.
ZstdCompressor huffman_compressor() {
  ZstdCompressor compressor = own_context(ZSTD_createCCtx());
  check_zstd(ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_compressionLevel, 1));
  check_zstd(
      ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_hashLog, ZSTD_cParam_getBounds(ZSTD_c_hashLog).lowerBound));
  check_zstd(
      ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_minMatch, ZSTD_cParam_getBounds(ZSTD_c_minMatch).upperBound));
  return compressor;
}

void write_frame(ZSTD_CCtx* compressor, Values values, Output& output) {
  char* frame = output.next() + sizeof(uint32_t);
  const size_t size =
      check_zstd(ZSTD_compress2(compressor, frame, (2 * values.size()) + 512, values.data(), values.size()));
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
  thread_local const ZstdCompressor compressor = huffman_compressor();
  write_frame(compressor.get(), values, output);
}

void write_matched(Values values, int level, Output& output) {
  thread_local const ZstdCompressor compressor = own_context(ZSTD_createCCtx());
  check_zstd(ZSTD_CCtx_setParameter(compressor.get(), ZSTD_c_compressionLevel, level));
  write_frame(compressor.get(), values, output);
}

const uint8_t* read_strand(Input& input, size_t count, uint8_t* buffer) {
  const Bytes stored = input.bytes(input.number<uint32_t>());
  if (stored.size() == count) return reinterpret_cast<const uint8_t*>(stored.data());

  // Decoding in one call allocates nothing, whatever size or window the frame claims.
  thread_local const ZstdDecompressor decompressor = own_context(ZSTD_createDCtx());
  const size_t result = ZSTD_decompressDCtx(decompressor.get(), buffer, count, stored.data(), stored.size());
  if (result == count) return buffer;
  throw Malformed(ZSTD_isError(result) != 0 ? ZSTD_getErrorName(result) : "a zstd frame is too short");
}

}  // namespace cairn::plugin::planes
