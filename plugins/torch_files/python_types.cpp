#include "torch_files/python_types.h"

#include <algorithm>
#include <cstring>

namespace cairn::plugin::torch_files {
namespace {

bool has_kinds(const Value& tuple, std::initializer_list<Kind> kinds) {
  return tuple.kind == Kind::sequence && std::ranges::equal(tuple.items, kinds, {}, &Value::kind);
}

/// Protocol 2 has no bytes, so it stores them as text with one character for each.
Value* from_latin1(std::string_view text, Values& values) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<uint8_t>(text[i]);
    if (lead > 0xC3) throw Malformed("bytes are not encoded as Latin-1");
    bytes += static_cast<char>(lead < 0x80 ? lead : (lead << 6U) | (static_cast<uint8_t>(text[++i]) & 0x3FU));
  }
  return values.add({.kind = Kind::bytes, .text = values.keep(std::move(bytes))});
}

Value* make_builtin(std::string_view name, const Value& arguments, Values& values) {
  const std::vector<Value*>& items = arguments.items;
  if ((name == "set" || name == "frozenset") && has_kinds(arguments, {Kind::sequence})) {
    return values.sequence(name, items[0]->items);
  }
  if (name == "bytes" && items.empty()) return values.add({.kind = Kind::bytes});
  if (name == "bytearray" && (items.empty() || has_kinds(arguments, {Kind::bytes}))) {
    Value* content = items.empty() ? values.add({.kind = Kind::bytes}) : items[0];
    return values.add({.kind = Kind::tagged, .text = name, .state = content});
  }
  if (name == "complex" && has_kinds(arguments, {Kind::number, Kind::number})) return values.sequence(name, items);
  if ((name == "range" || name == "xrange") && has_kinds(arguments, {Kind::integer, Kind::integer, Kind::integer})) {
    return values.sequence("range", items);
  }
  return nullptr;
}

/// The name that docs/formats.md has for a defaultdict's factory, or none.
Value* factory_named(const Value& factory, Values& values) {
  for (const std::string_view known : {"bool", "int", "float", "list", "set", "dict"}) {
    if (factory.is(Kind::global, "builtins." + std::string(known))) return values.text(known);
  }
  return factory.is(Kind::global, "builtins.long") ? values.text("int") : values.add({});
}

Value* make_collection(std::string_view name, const Value& arguments, Values& values) {
  const std::vector<Value*>& items = arguments.items;
  if (name == "OrderedDict" && items.empty()) return values.dict("ordered_dict");
  if (name == "Counter" && has_kinds(arguments, {Kind::dict})) return values.dict("counter", items[0]->items);
  if (name == "defaultdict") {
    Value* factory = items.empty() ? values.add({}) : factory_named(*items[0], values);
    return values.add({.kind = Kind::dict, .text = name, .state = factory});
  }
  if (name == "deque" && (items.empty() || has_kinds(arguments, {Kind::sequence, Kind::integer}))) {
    Value* deque = items.empty() ? values.sequence(name) : values.sequence(name, items[0]->items);
    deque->state = items.empty() ? values.add({}) : items[1];
    return deque;
  }
  return nullptr;
}

Value* make_path(const Value& parts, Values& values) {
  std::string path;
  for (const Value* part : parts.items) {
    if (part->kind != Kind::text) return nullptr;
    values.charge(1 + part->text.size());
    path.append(path.empty() || path.ends_with('/') ? "" : "/").append(part->text);
  }
  return values.add({.kind = Kind::tagged, .text = "path", .state = values.text(values.keep(std::move(path)))});
}

bool is_numpy_function(std::string_view name, const std::string& function) {
  return name == "numpy._core.multiarray." + function || name == "numpy.core.multiarray." + function;
}

/// Such as "<f4". Empty unless it is a dtype of plain numbers.
std::string numpy_dtype(const Value& dtype) {
  if (!dtype.is(Kind::object, "numpy.dtype") || dtype.items.empty() || dtype.state == nullptr) return {};
  constexpr std::array<std::string_view, 13> kCodes{"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                    "u4", "u8", "f2", "f4", "f8", "c8"};
  const std::string_view code = dtype.items[0]->expect(Kind::text).text;
  const std::string_view order = dtype.state->at(1).expect(Kind::text).text;
  if (std::ranges::count(kCodes, code) == 0 || (order != "<" && order != "|")) return {};
  return std::string(order).append(code);
}

size_t numpy_width(const std::string& dtype) { return static_cast<size_t>(dtype[2] - '0'); }

Value* make_numpy_scalar(const Value& arguments, Values& values) {
  if (!has_kinds(arguments, {Kind::object, Kind::bytes})) return nullptr;
  const std::string dtype = numpy_dtype(arguments.at(0));
  const std::string_view bytes = arguments.at(1).text;
  if (dtype.empty() || bytes.size() != numpy_width(dtype)) return nullptr;
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  const size_t unused = 64 - (8 * bytes.size());
  if (dtype == "<f8") return values.number(std::bit_cast<double>(bits));
  if (dtype == "<f4") return values.number(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  if (dtype[1] == 'b') return values.add({.kind = Kind::flag, .integer = bits != 0 ? 1 : 0});
  if (dtype[1] == 'i') return values.integer(static_cast<int64_t>(bits << unused) >> unused);
  if (dtype[1] == 'u') return values.add({.kind = Kind::long_integer, .text = values.keep(std::to_string(bits))});
  return nullptr;
}

}  // namespace

Value* make_python_value(std::string_view name, const Value& arguments, Values& values) {
  const std::string_view module = name.substr(0, name.rfind('.'));
  const std::string_view last = name.substr(module.size() + 1);
  if (module == "builtins") return make_builtin(last, arguments, values);
  if (module == "collections") return make_collection(last, arguments, values);
  if (module.starts_with("pathlib") && last == "PosixPath") return make_path(arguments, values);
  if (name == "_codecs.encode" && has_kinds(arguments, {Kind::text, Kind::text}) && arguments.at(1).text == "latin1") {
    return from_latin1(arguments.at(0).text, values);
  }
  return last == "scalar" && is_numpy_function(name, "scalar") ? make_numpy_scalar(arguments, values) : nullptr;
}

void finish_numpy_array(Value& object, Values& values) {
  if (!object.text.starts_with("numpy.") || !is_numpy_function(object.text, "_reconstruct")) return;
  object.text = "numpy.ndarray";
  // A version, the shape, the dtype, whether it is in column-major order, and the data.
  const Value& state = *object.state;
  if (!has_kinds(state, {Kind::integer, Kind::sequence, Kind::object, Kind::flag, Kind::bytes})) return;
  const Shape shape = state.at(1).as_shape();
  std::string dtype = numpy_dtype(state.at(2));
  if (dtype.empty() || (state.at(3).integer != 0 && shape.size() > 1)) return;
  const std::string_view bytes = state.at(4).text;
  const std::optional<int64_t> count = checked_element_count(shape);
  if (!count || *count * numpy_width(dtype) != bytes.size()) throw Malformed("an array's data does not fit its shape");
  StoredTensor tensor{.dtype = {CAIRN_UINT, 8}, .shape = {std::ssize(bytes)}, .bytes = std::string(bytes)};
  object = {.kind = Kind::array,
            .text = values.keep(std::move(dtype)),
            .items = state.at(1).items,
            .tensor = values.tensor(std::move(tensor))->tensor};
}

}  // namespace cairn::plugin::torch_files
