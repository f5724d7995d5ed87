#include "adapter/tensor_memory.h"

#include <ATen/ops/empty.h>
#include <c10/core/InferenceMode.h>
#include <c10/core/StreamGuard.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include "base/fail.h"
#include "gpu/copy_queues.h"

namespace cairn {
namespace {

/// In the order of kDtypes, whose last two PyTorch lacks.
constexpr std::array kScalarTypes{at::kFloat,
                                  at::kBFloat16,
                                  at::kHalf,
                                  at::kDouble,
                                  at::kFloat8_e4m3fn,
                                  at::kFloat8_e5m2,
                                  at::kComplexFloat,
                                  at::kChar,
                                  at::kShort,
                                  at::kInt,
                                  at::kLong,
                                  at::kByte,
                                  at::kUInt16,
                                  at::kUInt32,
                                  at::kUInt64,
                                  at::kBool,
                                  at::kFloat8_e4m3fnuz,
                                  at::kFloat8_e5m2fnuz,
                                  at::kFloat8_e8m0fnu,
                                  at::kFloat4_e2m1fn_x2};
static_assert(kScalarTypes.size() + 2 == kDtypes.size(), "kScalarTypes needs an entry for each of kDtypes");

/// LibTorch copies to or from a strided view by way of a contiguous clone, for which a device may have no room.
void copy_in_pieces(const at::Tensor& to, const at::Tensor& from) {
  // Not every version has kernels that copy this dtype.
  if (to.scalar_type() == at::kFloat4_e2m1fn_x2) return copy_in_pieces(to.view(at::kByte), from.view(at::kByte));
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

/// The first element along each dimension that `like` has expanded, so that all of its elements share one address.
at::Tensor unexpanded(at::Tensor tensor, const at::Tensor& like) {
  for (int64_t axis = 0; axis < like.dim(); ++axis) {
    if (like.stride(axis) == 0 && like.size(axis) > 1) tensor = tensor.narrow(axis, 0, 1);
  }
  return tensor;
}

bool is_dense(const at::Tensor& tensor) { return tensor.layout() == at::kStrided && !tensor.is_meta(); }

bool same_bits(const at::Tensor& first, const at::Tensor& second) {
  return first.contiguous().view(-1).view(at::kByte).equal(second.contiguous().view(-1).view(at::kByte));
}

class TorchMemory : public Memory {
 public:
  virtual c10::Device torch_device() const = 0;
};

class CountMemory final : public TorchMemory, public std::enable_shared_from_this<CountMemory> {
 public:
  explicit CountMemory(int64_t count) : count_(count) {}

  c10::Device torch_device() const override { return at::kCPU; }
  std::shared_ptr<const std::byte> read() const override {
    return {shared_from_this(), reinterpret_cast<const std::byte*>(&count_)};
  }
  uint64_t version() const override { return 0; }
  std::byte* begin_write(Dtype /*dtype*/) override { fail(Kind::failed, "a copy of a count cannot be loaded"); }
  void end_write() override {}

 private:
  int64_t count_;
};

class CountHandle final : public TensorHandle {
 public:
  explicit CountHandle(const int64_t& count) : count_(count) {}

  TensorView view() const override { return {.id = &count_, .dtype = dtype_of(at::kLong)}; }
  std::string type_name() const override { return "count"; }
  std::shared_ptr<Memory> memory() const override { return memory_of_count(count_); }
  void resize_for_load(const Shape& /*shape*/) override { fail(Kind::failed, "a count cannot be resized"); }

 private:
  const int64_t& count_;
};

class TensorMemory final : public TorchMemory, public std::enable_shared_from_this<TensorMemory> {
 public:
  TensorMemory(at::Tensor tensor, at::Tensor replaced)
      : owner_(std::move(tensor)), tensor_(owner_.tensor_data()), replaced_(std::move(replaced)) {
    const bool plain = tensor_.is_contiguous() && !tensor_.is_conj() && !tensor_.is_neg();
    if (!tensor_.is_cpu()) {
      stream_ = c10::impl::VirtualGuardImpl(torch_device().type()).getStream(torch_device());
      if (plain && tensor_.numel() > 0) device_ = copy_queue_of(torch_device());
    }
    direct_ = device_ || (plain && tensor_.is_cpu());
  }

  c10::Device torch_device() const override { return tensor_.device(); }

  std::shared_ptr<Device> device() const override { return device_; }

  std::shared_ptr<const std::byte> read() const override {
    if (direct_) return {shared_from_this(), static_cast<const std::byte*>(tensor_.const_data_ptr())};
    const auto plain = std::make_shared<at::Tensor>(host_tensor_of(tensor_.scalar_type()));
    copy(*plain, tensor_);
    return {plain, static_cast<const std::byte*>(plain->const_data_ptr())};
  }

  bool in_place() const override { return direct_; }

  uint64_t version() const override { return tensor_.is_inference() ? 0 : tensor_._version(); }

  std::byte* begin_write(Dtype dtype) override {
    const at::ScalarType type = scalar_type_of(dtype);
    incoming_ = direct_ && tensor_.scalar_type() == type ? at::Tensor() : host_tensor_of(type);
    return static_cast<std::byte*>((incoming_.defined() ? incoming_ : tensor_).mutable_data_ptr());
  }

  void end_write() override {
    if (incoming_.defined()) copy_incoming();
    incoming_.reset();
    if (replaced_.defined()) replaced_.set_data(tensor_);
  }

 private:
  at::Tensor host_tensor_of(at::ScalarType type) const { return at::empty(tensor_.sizes(), type); }

  void copy_incoming() {
    // A tensor that was made in inference mode can be written only in it.
    const c10::InferenceMode as_it_was_made(tensor_.is_inference());
    const at::Tensor distinct = unexpanded(tensor_, tensor_);
    if (distinct.numel() == tensor_.numel()) return copy(tensor_, incoming_);
    const at::Tensor first = unexpanded(incoming_, tensor_);
    if (same_bits(first.expand_as(incoming_), incoming_)) return copy(distinct, first);
    // What is stored does not repeat as an expanded tensor must, so the tensor gets memory for every element.
    const at::Tensor dense = at::empty(tensor_.sizes(), tensor_.options());
    copy(dense, incoming_);
    owner_.set_data(dense);
  }

  /// The copy runs after the work that training has queued, whichever thread calls this.
  void copy(const at::Tensor& to, const at::Tensor& from) const {
    const c10::OptionalStreamGuard on_training_stream(stream_);
    copy_in_pieces(to, from);
  }

  at::Tensor owner_;
  at::Tensor tensor_;    ///< the owner's data, apart from autograd
  at::Tensor replaced_;  ///< if defined, it takes the data and shape of `tensor_` once that has been filled
  std::optional<c10::Stream> stream_;
  std::shared_ptr<Device> device_;
  bool direct_ = false;  ///< the core can use the tensor's own memory
  at::Tensor incoming_;
};

TensorView view_of(const at::Tensor& tensor) {
  TensorView view{.id = tensor.unsafeGetTensorImpl(),
                  .dtype = dtype_of(tensor.scalar_type()),
                  .shape = tensor.sizes(),
                  .dense = is_dense(tensor)};
  if (tensor.has_storage()) {
    view.storage = tensor.storage().unsafeGetStorageImpl();
    view.offset = tensor.storage_offset();
    view.strides = tensor.strides();
  }
  return view;
}

class TorchHandle final : public TensorHandle {
 public:
  explicit TorchHandle(at::Tensor tensor) : tensor_(std::move(tensor)) {}

  const at::Tensor& tensor() const { return tensor_; }

  TensorView view() const override { return view_of(tensor_); }
  std::string type_name() const override { return tensor_.toString(); }
  std::shared_ptr<Memory> memory() const override { return std::make_shared<TensorMemory>(tensor_, replaced_); }

  void resize_for_load(const Shape& shape) override {
    replaced_ = tensor_;
    // Only an inference tensor's data can replace that of another inference tensor.
    const c10::InferenceMode as_it_was_made(replaced_.is_inference());
    tensor_ = at::empty(shape, replaced_.options().requires_grad(false));
  }

 private:
  at::Tensor tensor_;
  at::Tensor replaced_;
};

}  // namespace

std::optional<Dtype> dtype_of(at::ScalarType type) {
  const auto* const found = std::ranges::find(kScalarTypes, type);
  return found != kScalarTypes.end() ? std::optional(kDtypes.at(found - kScalarTypes.begin()).dtype) : std::nullopt;
}

at::ScalarType scalar_type_of(Dtype dtype) {
  const auto index = static_cast<size_t>(std::ranges::find(kDtypes, dtype, &NamedDtype::dtype) - kDtypes.begin());
  if (index >= kScalarTypes.size()) {
    fail(Kind::usage, "PyTorch has no dtype for {}, so such a tensor can be converted and compared, but not loaded",
         dtype_name(dtype));
  }
  return kScalarTypes.at(index);
}

bool is_storable(const at::Tensor& tensor) { return dtype_of(tensor.scalar_type()) && is_dense(tensor); }

std::unique_ptr<TensorHandle> handle_of(const at::Tensor& tensor) {
  return tensor.defined() ? std::make_unique<TorchHandle>(tensor) : nullptr;
}

std::shared_ptr<Memory> memory_of(const at::Tensor& tensor) {
  return std::make_shared<TensorMemory>(tensor, at::Tensor());
}

std::unique_ptr<TensorHandle> handle_of_count(const int64_t& count) { return std::make_unique<CountHandle>(count); }

std::shared_ptr<Memory> memory_of_count(int64_t count) { return std::make_shared<CountMemory>(count); }

const at::Tensor& tensor_of(const TensorHandle& handle) { return static_cast<const TorchHandle&>(handle).tensor(); }

c10::Device device_of(const Memory& memory) { return static_cast<const TorchMemory&>(memory).torch_device(); }

}  // namespace cairn
