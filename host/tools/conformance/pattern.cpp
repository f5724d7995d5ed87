#include "conformance/pattern.h"

#include <cstring>

#include "base/checksum.h"
#include "state/cast.h"

namespace cairn {

std::vector<std::byte> pattern_of(const TensorInfo& tensor, const Slice& slice, Dtype dtype) {
  std::vector<std::byte> bytes(slice.count() * element_size(dtype));
  const uint64_t seed = checksum(tensor.title());
  for_each_shared_run(Slice::whole(tensor.shape), slice, [&](const Run& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      const int64_t position = run.first + i;
      uint64_t bits = checksum(&position, sizeof position, seed);
      if (tensor.dtype.code == CAIRN_BOOL) bits &= 1U;
      std::array<std::byte, sizeof bits> element{};
      std::memcpy(element.data(), &bits, sizeof bits);
      if (is_castable(tensor.dtype)) {
        const float value = static_cast<float>(static_cast<int32_t>(bits)) * 0x1p-24F;
        cast(reinterpret_cast<const std::byte*>(&value), kFloat32, element.data(), tensor.dtype, 1);
      }
      cast(element.data(), tensor.dtype, &bytes[(run.second + i) * element_size(dtype)], dtype, 1);
    }
  });
  return bytes;
}

std::shared_ptr<const std::byte> PatternItems::acquire(size_t item, uint64_t offset, uint64_t count) {
  const auto& [tensor, whole, dtype, label] = items_[item];
  Slice slice = whole;
  slice.begin += static_cast<int64_t>(offset / element_size(dtype));
  slice.end = slice.begin + static_cast<int64_t>(count / element_size(dtype));
  const auto bytes = std::make_shared<std::vector<std::byte>>(pattern_of(catalog_[tensor], slice, dtype));
  return {bytes, bytes->data()};
}

}  // namespace cairn
