#include "torch_files/value.h"

#include <algorithm>
#include <boost/locale/utf.hpp>

#include "cairn/limits.hpp"

namespace cairn::plugin::torch_files {
namespace {

/// About the bytes of JSON that a value gives, besides its text.
constexpr uint64_t kValueCost = 16;
constexpr uint64_t kTensorCost = 128;

void spend_on_walk(const Value& value, size_t depth, uint64_t& allowance) {
  if (depth > kMaxNesting) {
    throw Malformed("a value contains itself, or is nested more than " + std::to_string(kMaxNesting) + " deep");
  }
  const uint64_t cost = (value.tensor != nullptr ? kTensorCost : kValueCost) + value.text.size() +
                        (value.kind == Kind::tagged ? value.state->text.size() : 0);
  if (cost > allowance) throw Malformed("its values repeat each other so often that they are too large to list");
  allowance -= cost;
  if (value.kind != Kind::sequence && value.kind != Kind::dict) return;
  for (const Value* item : value.items) spend_on_walk(*item, depth + 1, allowance);
}

}  // namespace

Value* Value::find(std::string_view key) const {
  if (kind != Kind::dict) return nullptr;
  for (size_t i = 0; i < items.size(); i += 2) {
    if (items[i]->is(Kind::text, key)) return items[i + 1];
  }
  return nullptr;
}

Value& Value::at(std::string_view key) const {
  if (Value* found = find(key)) return *found;
  throw Malformed("'" + std::string(key) + "' is missing");
}

Value& Value::at(size_t index) const {
  if (index >= expect(Kind::sequence).items.size()) throw Malformed("a tuple is too short");
  return *items[index];
}

const Value& Value::expect(Kind wanted) const {
  if (kind != wanted) throw Malformed("a value has the wrong type");
  return *this;
}

int64_t Value::as_count() const {
  if (expect(Kind::integer).integer < 0) throw Malformed("a size or an offset is negative");
  return integer;
}

Shape Value::as_shape() const {
  if (expect(Kind::sequence).items.size() > kMaxDimensions) throw Malformed("a tensor has too many dimensions");
  Shape shape;
  shape.reserve(items.size());
  for (const Value* item : items) shape.push_back(item->as_count());
  return shape;
}

Value* Values::add(Value value) {
  charge(1 + value.items.size());
  return &values_.emplace_back(std::move(value));
}

Value* Values::text(std::string_view text) {
  return add({.kind = is_utf8(text) ? Kind::text : Kind::bytes, .text = text});
}

Value* Values::sequence(std::string_view tag, std::span<Value* const> items) {
  return add({.kind = Kind::sequence, .text = tag, .items = {items.begin(), items.end()}});
}

Value* Values::dict(std::string_view tag, std::span<Value* const> items) {
  return add({.kind = Kind::dict, .text = tag, .items = {items.begin(), items.end()}});
}

Value* Values::tensor(StoredTensor tensor) {
  charge((2 * tensor.shape.size()) + (tensor.bytes.size() / kValueCost));
  return add({.kind = Kind::tensor, .tensor = &tensors_.emplace_back(std::move(tensor))});
}

void Values::put(Value& dict, std::string_view key, Value* value) {
  dict.items.insert(dict.items.end(), {text(key), value});
}

std::string_view Values::keep(std::string text) {
  charge(text.size() / kValueCost);
  text_size_ += text.size();
  return texts_.emplace_back(std::move(text));
}

void Values::charge(uint64_t count) {
  charged_ += count;
  if (charged_ > kMaxValues) throw Malformed("it has more than " + std::to_string(kMaxValues) + " values");
}

void Values::check_walk(const Value& root) const {
  uint64_t allowance = std::min((uint64_t{16} << 20) + (kValueCost * text_size_), 2 * kMaxPickleSize);
  spend_on_walk(root, 0, allowance);
}

bool is_utf8(std::string_view text) {
  namespace utf = boost::locale::utf;
  for (const auto* next = text.begin(); next != text.end();) {
    const utf::code_point point = utf::utf_traits<char>::decode(next, text.end());
    if (point == utf::illegal || point == utf::incomplete) return false;
  }
  return true;
}

std::vector<Member> members_of(const Value& container) {
  std::vector<Member> members;
  if (container.kind == Kind::sequence) {
    for (const Value* item : container.items) members.push_back({std::to_string(members.size()), item});
  } else if (container.kind == Kind::dict) {
    for (size_t i = 0; i < container.items.size(); i += 2) {
      const Value& key = *container.items[i];
      const int64_t number = key.kind == Kind::integer ? key.integer : static_cast<int64_t>(members.size());
      const bool has_text = key.kind == Kind::text || key.kind == Kind::long_integer;
      members.push_back({has_text ? std::string(key.text) : std::to_string(number), container.items[i + 1]});
    }
  }
  return members;
}

}  // namespace cairn::plugin::torch_files
