#include "tracking/tensor_memory.h"

#include <ATen/ops/empty.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "gpu/copy_queues.h"

namespace cairn {
namespace {

/// In the order of kDtypes.
constexpr std::array<at::ScalarType, kDtypes.size()> kScalarTypes{
    at::kFloat,        at::kBFloat16, at::kHalf,   at::kDouble, at::kFloat8_e4m3fn, at::kFloat8_e5m2,
    at::kComplexFloat, at::kChar,     at::kShort,  at::kInt,    at::kLong,          at::kByte,
    at::kUInt16,       at::kUInt32,   at::kUInt64, at::kBool};

/// LibTorch copies to or from a strided view by way of a contiguous clone, for which a device may have no room.
void copy_in_pieces(const at::Tensor& to, const at::Tensor& from) {
  constexpr int64_t kPieceElements = 1 << 20;
  if (to.numel() <= kPieceElements || (to.is_contiguous() && from.is_contiguous())) {
    to.copy_(from);
    return;
  }
  const at::IntArrayRef sizes = to.sizes();
  const int64_t axis = std::ranges::max_element(sizes) - sizes.begin();
  const int64_t half = to.size(axis) / 2;
  copy_in_pieces(to.slice(axis, 0, half), from.slice(axis, 0, half));
  copy_in_pieces(to.slice(axis, half), from.slice(axis, half));
}

class TensorMemory final : public Memory {
 public:
  explicit TensorMemory(const at::Tensor& tensor) : tensor_(tensor.tensor_data()) {
    const bool plain = tensor_.is_contiguous() && !tensor_.is_conj() && !tensor_.is_neg();
    if (!tensor_.is_cpu()) {
      stream_ = c10::impl::VirtualGuardImpl(place().type()).getStream(place());
      if (plain && tensor_.numel() > 0) device_ = copy_queue_of(place());
    }
    direct_ = device_ || (plain && tensor_.is_cpu());
  }

  c10::Device place() const { return tensor_.device(); }

  std::shared_ptr<Device> device() const override { return device_; }

  std::shared_ptr<const std::byte> read() const override {
    const auto plain = std::make_shared<at::Tensor>(direct_ ? tensor_ : room_for(tensor_.scalar_type()));
    if (!direct_) copy(*plain, tensor_);
    return {plain, static_cast<const std::byte*>(plain->const_data_ptr())};
  }

  bool in_place() const override { return direct_; }

  uint64_t version() const override { return tensor_.is_inference() ? 0 : tensor_._version(); }

  std::byte* begin_write(Dtype dtype) override {
    const at::ScalarType type = scalar_type_of(dtype);
    incoming_ = direct_ && tensor_.scalar_type() == type ? at::Tensor() : room_for(type);
    return static_cast<std::byte*>((incoming_.defined() ? incoming_ : tensor_).mutable_data_ptr());
  }

  void end_write() override {
    if (incoming_.defined()) copy(tensor_, incoming_);
    incoming_.reset();
  }

 private:
  at::Tensor room_for(at::ScalarType type) const { return at::empty(tensor_.sizes(), type); }

  /// Comes after the work that training has queued, whichever thread calls.
  void copy(const at::Tensor& to, const at::Tensor& from) const {
    const c10::OptionalStreamGuard on_training_stream(stream_);
    copy_in_pieces(to, from);
  }

  at::Tensor tensor_;
  std::optional<c10::Stream> stream_;
  std::shared_ptr<Device> device_;
  bool direct_ = false;  ///< the core can use the tensor's own memory
  at::Tensor incoming_;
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

c10::Device place_of(const Memory& memory) { return static_cast<const TensorMemory&>(memory).place(); }

}  // namespace cairn
