#include "binding/python_tensor.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "binding/copy_queues.h"

namespace cairn::python {
namespace {

/// Uses the tensor's own memory where it can, and otherwise has Python copy to and from host memory.
class PythonMemory final : public Memory {
 public:
  PythonMemory(std::shared_ptr<Ref> tensor, Dtype dtype, const Interrupt& interrupt)
      : tensor_(std::move(tensor)),
        dtype_(dtype),
        interrupt_(interrupt),
        gpu_(nb::cast<std::optional<int>>(attribute("gpu"))),
        address_(to_address(attribute("address"))),
        direct_(nb::cast<bool>(attribute("is_direct"))) {
    if (!gpu_ || !direct_) return;
    device_ = copy_queue_of(*gpu_);
    direct_ = device_ != nullptr;
  }

  std::optional<int> gpu() const { return gpu_; }

  std::shared_ptr<Device> device() const override { return device_; }

  std::shared_ptr<const std::byte> read() const override {
    if (direct_) return {tensor_, address_};
    return call_python([&] {
      const auto copy = std::make_shared<Ref>(attribute("copy_to_host")());
      return std::shared_ptr<const std::byte>(copy, to_address(copy->get().attr("data_ptr")()));
    });
  }

  bool in_place() const override { return direct_; }

  uint64_t version() const override {
    return call_python([&] { return nb::cast<uint64_t>(attribute("version")()); });
  }

  std::byte* begin_write(Dtype dtype) override {
    interrupt_.throw_if_set();
    writes_copy_ = !direct_ || dtype != dtype_;
    if (!writes_copy_) return address_;
    return call_python([&] { return to_address(attribute("begin_write")(dtype_name(dtype))); });
  }

  void end_write() override {
    interrupt_.throw_if_set();
    if (writes_copy_) call_python([&] { attribute("end_write")(); });
  }

 private:
  nb::object attribute(const char* name) const { return tensor_->get().attr(name); }

  std::shared_ptr<Ref> tensor_;
  Dtype dtype_;
  const Interrupt& interrupt_;
  std::optional<int> gpu_;
  std::byte* address_;
  bool direct_;  ///< the core can use the tensor's own memory
  std::shared_ptr<Device> device_;
  bool writes_copy_ = false;
};

class PythonHandle final : public TensorHandle {
 public:
  PythonHandle(nb::handle tensor, const Interrupt& interrupt)
      : tensor_(std::make_shared<Ref>(nb::borrow(tensor))),
        interrupt_(interrupt),
        id_(to_address(tensor.attr("id"))),
        start_(to_address(tensor.attr("shared_address"))),
        dtype_(dtype_named(nb::cast<std::string_view>(tensor.attr("dtype")))),
        shape_(nb::cast<Shape>(tensor.attr("shape"))),
        strides_(nb::cast<Shape>(tensor.attr("strides"))) {
    for (const nb::handle cut : tensor.attr("cuts"))
      chunks_.push_back({nb::cast<int>(cut[0]), nb::cast<int>(cut[1]), nb::cast<int>(cut[2])});
  }

  TensorView view() const override {
    return {.id = id_, .storage = start_, .dtype = dtype_, .shape = shape_, .strides = strides_, .chunks = chunks_};
  }

  std::string type_name() const override { return "tensor of " + nb::cast<std::string>(tensor_->get().attr("dtype")); }

  std::shared_ptr<Memory> memory() const override {
    return std::make_shared<PythonMemory>(tensor_, dtype_.value_or(Dtype{}), interrupt_);
  }

  void resize_for_load(const Shape& shape) override {
    tensor_->get().attr("resize_for_load")(shape);
    shape_ = shape;
  }

 private:
  std::shared_ptr<Ref> tensor_;
  const Interrupt& interrupt_;
  const void* id_;
  const void* start_;
  std::optional<Dtype> dtype_;
  Shape shape_;
  Shape strides_;
  std::vector<ChunkCut> chunks_;
};

}  // namespace

std::unique_ptr<TensorHandle> handle_of(nb::handle tensor, const Interrupt& interrupt) {
  return std::make_unique<PythonHandle>(tensor, interrupt);
}

Placement placement_of(nb::handle tensor) {
  Placement placement{.shape = nb::cast<std::optional<Shape>>(tensor.attr("whole_shape")),
                      .per_rank = nb::cast<bool>(tensor.attr("per_rank")),
                      .resizable = nb::cast<bool>(tensor.attr("resizable"))};
  if (auto box = nb::cast<std::optional<std::pair<Shape, Shape>>>(tensor.attr("box")))
    placement.box = Placement::Box{.offset = std::move(box->first), .extent = std::move(box->second)};
  return placement;
}

std::optional<int> gpu_of(const Memory& memory) { return static_cast<const PythonMemory&>(memory).gpu(); }

std::byte* to_address(nb::handle number) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how tensors cross, with no LibTorch to link
  return reinterpret_cast<std::byte*>(nb::cast<uintptr_t>(number));
}

}  // namespace cairn::python
