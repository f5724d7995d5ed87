#include "torch_files/torch_types.h"

#include <utility>

namespace cairn::plugin::torch_files {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kStorageClasses{{
    {"torch.FloatStorage", "float32"},
    {"torch.BFloat16Storage", "bfloat16"},
    {"torch.HalfStorage", "float16"},
    {"torch.DoubleStorage", "float64"},
    {"torch.ComplexFloatStorage", "complex64"},
    {"torch.CharStorage", "int8"},
    {"torch.ShortStorage", "int16"},
    {"torch.IntStorage", "int32"},
    {"torch.LongStorage", "int64"},
    {"torch.ByteStorage", "uint8"},
    {"torch.BoolStorage", "bool"},
}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kUnreadableTensors{{
    {"torch._utils._rebuild_sparse_tensor", "a sparse tensor"},
    {"torch._utils._rebuild_qtensor", "a tensor of torch.ao's quantization"},
    {"torch._utils._rebuild_nested_tensor", "a nested tensor"},
    {"torch._utils._rebuild_meta_tensor_no_storage", "a tensor on the meta device, with no data"},
}};

void check_within_storage(const View& view, const Shape& shape, Dtype dtype) {
  int64_t last = view.offset;
  for (size_t d = 0; d < shape.size(); ++d) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(shape[d] - 1, view.strides[d], &reach) || __builtin_add_overflow(last, reach, &last)) {
      throw Malformed("a tensor's strides are too large");
    }
  }
  if (std::cmp_greater_equal(last, view.storage->size / element_size(dtype))) {
    throw Malformed("a tensor reaches beyond " + view.storage->entry);
  }
}

/// The arguments start with the storage, the offset, the shape and the strides. `flags_at` is the place of the last,
/// optional one.
Value* make_tensor(const Value& arguments, const Value& type, size_t flags_at, const Storages& storages,
                   Values& values) {
  const std::optional<Dtype> dtype = dtype_of_global(type.expect(Kind::global));
  if (!dtype) return values.unreadable("a tensor of " + std::string(type.text) + ", a dtype that Cairn lacks");

  StoredTensor tensor{.dtype = *dtype, .shape = arguments.at(2).as_shape()};
  View view{.offset = arguments.at(1).as_count(),
            .strides = arguments.at(3).as_shape(),
            .is_big_endian = storages.are_big_endian};
  const std::optional<int64_t> count = checked_element_count(tensor.shape);
  if (!count || view.strides.size() != tensor.shape.size()) throw Malformed("a tensor has an impossible shape");
  if (*count == 0) return values.tensor(std::move(tensor));

  if (flags_at < arguments.items.size()) {
    const Value& flags = arguments.at(flags_at);
    values.charge(flags.items.size());
    const auto is_set = [&](const char* key) { return flags.find(key) != nullptr && flags.at(key).integer != 0; };
    view.is_conjugated = is_set("conj") && dtype->code == CAIRN_COMPLEX;
    view.is_negated = is_set("neg");
    if (view.is_negated && !is_castable(*dtype) && dtype->code != CAIRN_COMPLEX) {
      return values.unreadable("a lazily negated tensor of " + std::string(dtype_name(*dtype)));
    }
  }
  view.storage = storages.find(arguments.at(0).expect(Kind::storage).state->at(2).expect(Kind::text).text);
  check_within_storage(view, tensor.shape, *dtype);
  // Stored densely, a few expanded bytes could fill any disk.
  constexpr uint64_t kMostExpanded = uint64_t{1} << 30;
  if (std::cmp_greater(*count, std::max(view.storage->size, kMostExpanded) / element_size(*dtype))) {
    return values.unreadable("a tensor that is expanded to more than 1 GiB");
  }
  tensor.chunks.push_back({Shape(tensor.shape.size(), 0), tensor.shape, std::move(view)});
  return values.tensor(std::move(tensor));
}

/// Null unless `name` is one of the functions that rebuild a tensor from its data.
Value* rebuild_tensor(std::string_view name, const Value& arguments, const Storages& storages, Values& values) {
  if (name == "torch._utils._rebuild_tensor_v2" || name == "torch._utils._rebuild_tensor") {
    // A storage is described by "storage", its class, its key, its device and its size.
    return make_tensor(arguments, arguments.at(0).expect(Kind::storage).state->at(1), 6, storages, values);
  }
  if (name == "torch._utils._rebuild_tensor_v3") return make_tensor(arguments, arguments.at(6), 7, storages, values);
  if (name == "torch._utils._rebuild_parameter" || name == "torch._utils._rebuild_parameter_with_state") {
    return &arguments.at(0);
  }
  if (name == "torch._utils._rebuild_device_tensor_from_cpu_tensor") {
    Value& data = arguments.at(0);
    if (data.kind != Kind::tensor || dtype_of_global(arguments.at(1)) == data.tensor->dtype) return &data;
  }
  if (name == "torch._utils._rebuild_wrapper_subclass") {
    return values.unreadable("a " + std::string(arguments.at(0).expect(Kind::global).text));
  }
  for (const auto& [function, what] : kUnreadableTensors) {
    if (name == function) return values.unreadable(std::string(what));
  }
  const bool makes_tensor = name.starts_with("torch.") && name.find("._rebuild_") != std::string_view::npos;
  return makes_tensor ? values.unreadable("a tensor that " + std::string(name) + " makes") : nullptr;
}

/// A tensor that has attributes or a class of its own: a function, the class, the function's arguments, and a state.
Value* rebuild_from_type(const Value& arguments, const Storages& storages, Values& values) {
  const std::string_view type = arguments.at(1).expect(Kind::global).text;
  // What a subclass keeps in its attributes, such as scales, may decide what the data means.
  Value* tensor = type == "torch.Tensor" || arguments.at(3).items.empty()
                      ? rebuild_tensor(arguments.at(0).expect(Kind::global).text, arguments.at(2), storages, values)
                      : nullptr;
  return tensor != nullptr ? tensor : values.unreadable("a " + std::string(type));
}

Value* make_device(const Value& arguments, Values& values) {
  std::string device(arguments.at(0).expect(Kind::text).text);
  if (arguments.items.size() > 1) device.append(":").append(std::to_string(arguments.at(1).as_count()));
  return values.add({.kind = Kind::tagged, .text = "device", .state = values.text(values.keep(std::move(device)))});
}

}  // namespace

Value* make_torch_value(std::string_view name, const Value& arguments, const Storages& storages, Values& values) {
  if (!name.starts_with("torch.")) return nullptr;
  if (name == "torch.Size") return values.sequence("size", arguments.at(0).expect(Kind::sequence).items);
  if (name == "torch.device") return make_device(arguments, values);
  if (name == "torch._tensor._rebuild_from_type_v2") return rebuild_from_type(arguments, storages, values);
  // TorchScript wraps its lists and dicts in calls that only tell their types.
  if (name == "torch.jit._pickle.restore_type_tag" ||
      (name.starts_with("torch.jit._pickle.build_") && name.ends_with("list"))) {
    return &arguments.at(0);
  }
  return rebuild_tensor(name, arguments, storages, values);
}

std::optional<Dtype> dtype_of_global(const Value& global) {
  constexpr std::string_view kModule = "torch.";
  if (global.kind != Kind::global || !global.text.starts_with(kModule)) return std::nullopt;
  for (const auto& [storage, dtype] : kStorageClasses) {
    if (global.text == storage) return dtype_named(dtype);
  }
  return dtype_named(global.text.substr(kModule.size()));
}

}  // namespace cairn::plugin::torch_files
