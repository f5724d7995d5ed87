#include "tracking/tensor_memory.h"

#include <ATen/ops/empty.h>

namespace cairn {
namespace {

/// In the order of kDtypes.
constexpr std::array<at::ScalarType, kDtypes.size()> kScalarTypes{
    at::kFloat,        at::kBFloat16, at::kHalf,   at::kDouble, at::kFloat8_e4m3fn, at::kFloat8_e5m2,
    at::kComplexFloat, at::kChar,     at::kShort,  at::kInt,    at::kLong,          at::kByte,
    at::kUInt16,       at::kUInt32,   at::kUInt64, at::kBool};

class TensorMemory final : public Memory {
 public:
  explicit TensorMemory(const at::Tensor& tensor) : tensor_(tensor.detach()) {}

  std::shared_ptr<const std::byte> read() const override {
    const auto plain = std::make_shared<at::Tensor>(tensor_.cpu().resolve_conj().resolve_neg().contiguous());
    return {plain, static_cast<const std::byte*>(plain->const_data_ptr())};
  }

  uint64_t version() const override { return tensor_.is_inference() ? 0 : tensor_._version(); }

  std::byte* begin_write(Dtype dtype) override {
    const at::ScalarType type = scalar_type_of(dtype);
    const bool in_place = tensor_.is_cpu() && tensor_.is_contiguous() && tensor_.scalar_type() == type &&
                          !tensor_.is_conj() && !tensor_.is_neg();
    if (!in_place) copy_ = at::empty(tensor_.sizes(), type);
    return static_cast<std::byte*>((in_place ? tensor_ : copy_).mutable_data_ptr());
  }

  void end_write() override {
    if (copy_.defined()) tensor_.copy_(copy_);
    copy_.reset();
  }

 private:
  at::Tensor tensor_;
  at::Tensor copy_;
};

}  // namespace

std::optional<Dtype> dtype_of(at::ScalarType type) {
  const auto* const found = std::ranges::find(kScalarTypes, type);
  return found != kScalarTypes.end() ? std::optional(kDtypes.at(found - kScalarTypes.begin()).dtype) : std::nullopt;
}

at::ScalarType scalar_type_of(Dtype dtype) {
  return kScalarTypes.at(std::ranges::find(kDtypes, dtype, &NamedDtype::dtype) - kDtypes.begin());
}

std::shared_ptr<Memory> memory_of(const at::Tensor& tensor) { return std::make_shared<TensorMemory>(tensor); }

}  // namespace cairn
