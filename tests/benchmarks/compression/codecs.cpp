// The plugins' own encoders and decoders, on the host's threads, from memory to memory. contenders.py calls them.

#include <algorithm>
#include <iostream>
#include <optional>
#include <vector>

#include "planes/planes.h"
#include "plugin/host_table.h"
#include "plugins/in_memory.h"
#include "safetensors/safetensors.h"
#include "zstd/seekable_zstd.h"

namespace cairn::plugin {
namespace {

constexpr int kLevel = 1;
constexpr uint64_t kLoanSize = uint64_t{8} << 20;  // as in Save::stream

/// Copies nothing, since the other contenders also read from memory in place.
class InPlaceDecoder final : public MemoryDecoder {
 public:
  using MemoryDecoder::MemoryDecoder;

  Bytes borrow(uint64_t offset, uint64_t count, std::unique_ptr<char[]>&) const override {
    return bytes_.substr(offset, count);
  }
};

/// The result of the last call.
std::string compressed;
std::unique_ptr<char[]> decompressed;

Bytes view(cairn_bytes bytes) { return {static_cast<const char*>(bytes.data), bytes.count}; }

/// Of a safetensors file.
planes::Contents contents_of(Bytes plain) {
  const TensorFile file(std::make_unique<MemoryDecoder>(plain));
  std::multimap<uint64_t, planes::Region> by_offset;
  for (const auto& [key, tensor] : file.tensors()) by_offset.insert({tensor.offset, {key, tensor.dtype, tensor.shape}});
  planes::Contents contents{"default", {planes::Region::of_bytes(by_offset.begin()->first)}};
  for (const auto& [offset, region] : by_offset) contents.regions.push_back(region);
  return contents;
}

/// `plain` is a safetensors file, or empty.
MemoryBase base_of(Bytes plain) {
  MemoryBase::Tensors tensors;
  if (!plain.empty()) {
    const TensorFile file(std::make_unique<MemoryDecoder>(plain));
    for (const auto& [key, tensor] : file.tensors()) tensors.emplace(key, plain.substr(tensor.offset));
  }
  return MemoryBase(std::move(tensors));
}

cairn_bytes compress(Bytes codec, Bytes plain, std::optional<Base> base) {
  const Host host(host_table());
  const planes::Contents contents = contents_of(plain);
  compressed.reserve(plain.size());
  auto stored = std::make_unique<MemoryEncoder>(compressed);
  const auto encoder = codec == "zstd" ? zstd_encoder(host, std::move(stored), kLevel)
                                       : planes::encoder(host, std::move(stored), contents, base, kLevel);
  for (const planes::Region& region : contents.regions) {
    const Bytes bytes = plain.substr(0, region.byte_count());
    for (uint64_t offset = 0; offset < bytes.size(); offset += kLoanSize)
      encoder->append(bytes.substr(offset, kLoanSize));
    plain.remove_prefix(bytes.size());
  }
  encoder->close();
  return {compressed.data(), compressed.size()};
}

cairn_bytes decompress(Bytes codec, Bytes bytes, std::optional<Base> base) {
  const Host host(host_table());
  auto stored = std::make_unique<InPlaceDecoder>(bytes);
  const auto decoder =
      codec == "zstd" ? zstd_decoder(host, std::move(stored)) : planes::decoder(host, std::move(stored), base);
  decompressed = std::make_unique_for_overwrite<char[]>(decoder->size());
  const Range all{0, decoder->size(), decompressed.get()};
  decoder->read({&all, 1});
  return {decompressed.get(), all.count};
}

template <typename Work>
cairn_bytes run(Work work, const char* codec, cairn_bytes input, cairn_bytes base_file) noexcept try {
  const MemoryBase base = base_of(view(base_file));
  return work(codec, view(input), base_file.count == 0 ? std::nullopt : std::optional(base.get()));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return {};
}

}  // namespace

// `codec` is "planes" or "zstd", and `base` may be empty. A result is valid until bench_release, which must
// come before the next call. A failure gives null.

extern "C" cairn_bytes bench_compress(const char* codec, cairn_bytes plain, cairn_bytes base) {
  return run(compress, codec, plain, base);
}

extern "C" cairn_bytes bench_decompress(const char* codec, cairn_bytes stored, cairn_bytes base) {
  return run(decompress, codec, stored, base);
}

extern "C" void bench_release() {
  std::string().swap(compressed);
  decompressed.reset();
}

}  // namespace cairn::plugin
