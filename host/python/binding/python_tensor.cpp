#include "binding/python_tensor.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "binding/copy_queues.h"

namespace cairn::python {
namespace {

class PlacedMemory : public Memory {
 public:
  virtual std::optional<int> gpu() const = 0;
};

/// A tensor's own memory, for a save.
class OutlinedMemory final : public PlacedMemory {
 public:
  /// The outline keeps the tensor and its memory alive.
  OutlinedMemory(std::shared_ptr<Ref> outline, nb::handle tensor, const std::byte* address, int gpu,
                 std::shared_ptr<Device> device)
      : outline_(std::move(outline)), tensor_(tensor), address_(address), gpu_(gpu), device_(std::move(device)) {}

  std::optional<int> gpu() const override { return gpu_ >= 0 ? std::optional(gpu_) : std::nullopt; }
  std::shared_ptr<Device> device() const override { return device_; }
  std::shared_ptr<const std::byte> read() const override { return {outline_, address_}; }

  uint64_t version() const override {
    return call_python([&] {
      static const nb::handle name = nb::str("_version").release();
      return nb::cast<uint64_t>(tensor_.attr(name));
    });
  }

  std::byte* begin_write(Dtype /*dtype*/) override { fail(Kind::failed, "an outline cannot be loaded"); }
  void end_write() override {}

 private:
  std::shared_ptr<Ref> outline_;
  nb::handle tensor_;
  const std::byte* address_;
  int gpu_;
  std::shared_ptr<Device> device_;
};

/// Uses the tensor's own memory where it can, and otherwise has Python copy to and from host memory.
class PythonMemory final : public PlacedMemory {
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

  std::optional<int> gpu() const override { return gpu_; }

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

std::optional<Outline> outline_of(nb::handle outline) {
  const auto owner = std::make_shared<Ref>(nb::borrow(outline));
  const auto tensors = nb::cast<nb::list>(outline.attr("tensors"));
  const auto addresses = nb::cast<nb::list>(outline.attr("addresses"));
  const auto gpus = nb::cast<std::vector<int>>(outline.attr("gpus"));
  Outline result{.unchanged = nb::cast<bool>(outline.attr("unchanged"))};
  for (size_t index = 0; index < gpus.size(); ++index) {
    const nb::object tensor = tensors[index];
    std::shared_ptr<Device> device = gpus[index] >= 0 ? copy_queue_of(gpus[index]) : nullptr;
    if (gpus[index] >= 0 && !device) return std::nullopt;
    result.ids.push_back(tensor.ptr());
    result.memory.push_back(
        std::make_shared<OutlinedMemory>(owner, tensor, to_address(addresses[index]), gpus[index], std::move(device)));
  }
  return result;
}

std::optional<int> gpu_of(const Memory& memory) { return static_cast<const PlacedMemory&>(memory).gpu(); }

std::byte* to_address(nb::handle number) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how tensors cross, with no LibTorch to link
  return reinterpret_cast<std::byte*>(nb::cast<uintptr_t>(number));
}

}  // namespace cairn::python
