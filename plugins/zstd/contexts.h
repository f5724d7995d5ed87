// Owners for zstd's contexts, and exceptions for its errors.
#pragma once

#include <zstd.h>

#include <memory>
#include <new>
#include <string>

#include "cairn/plugin/error.hpp"

namespace cairn::plugin {

struct FreeZstdContext {
  void operator()(ZSTD_CCtx* context) const { ZSTD_freeCCtx(context); }
  void operator()(ZSTD_DCtx* context) const { ZSTD_freeDCtx(context); }
};

using ZstdCompressor = std::unique_ptr<ZSTD_CCtx, FreeZstdContext>;
using ZstdDecompressor = std::unique_ptr<ZSTD_DCtx, FreeZstdContext>;

/// Takes what ZSTD_createCCtx or ZSTD_createDCtx returned.
template <typename Context>
std::unique_ptr<Context, FreeZstdContext> own_context(Context* context) {
  if (context == nullptr) throw std::bad_alloc();
  return std::unique_ptr<Context, FreeZstdContext>(context);
}

/// Returns the result of a call on a compressor, and throws if it is an error code.
inline size_t check_zstd(size_t result) {
  if (ZSTD_isError(result) == 0) return result;
  throw Error(CAIRN_FAILED, std::string("zstd could not compress: ") + ZSTD_getErrorName(result));
}

}  // namespace cairn::plugin
