// Python's values as plain data.
#pragma once

#include <bit>
#include <cstdint>
#include <deque>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "torch_files/stored_tensor.h"

namespace cairn::plugin::torch_files {

inline constexpr uint64_t kMaxPickleSize = uint64_t{256} << 20;
/// Of all the pickles of one source together. A value that is copied into another container counts again.
inline constexpr uint64_t kMaxValues = 50'000'000;
inline constexpr size_t kMaxNesting = 100;

/// What is wrong with a pickle. Whoever knows the file's name turns it into an Error.
struct Malformed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class Kind : uint8_t {
  none,
  flag,  ///< in `integer`
  integer,
  long_integer,  ///< its digits are in `text`
  number,        ///< the bits of a double are in `integer`
  text,          ///< always UTF-8
  bytes,         ///< in `text`
  sequence,      ///< `text` is "list", or a tag of docs/formats.md such as "tuple"; a deque's `state` is its limit
  dict,          ///< `text` is its tag, `items` has keys and values in turn, and a defaultdict's `state` is its factory
  tagged,        ///< `text` is "device", "path" or "bytearray", and `state` is the content
  global,        ///< a class or a function, whose name is in `text`
  object,        ///< what the unknown class `text` would make of the arguments `items` and of `state`
  storage,       ///< `state` is PyTorch's description of it
  tensor,
  array,      ///< NumPy's: `tensor` has its bytes, `text` its dtype and `items` its shape
  unreadable  ///< a tensor or a module that cannot be read; `text` says what it is
};

/// What a dict is known to stand for.
enum class Origin : uint8_t {
  dict,
  module,  ///< a module, or its state_dict()
  archive  ///< LibTorch's OutputArchive, which is either a module or things under keys
};

struct Value {
  Kind kind = Kind::none;
  Origin origin = Origin::dict;
  int64_t integer = 0;
  std::string_view text;
  std::vector<Value*> items;
  Value* state = nullptr;
  StoredTensor* tensor = nullptr;

  double number() const { return std::bit_cast<double>(integer); }
  bool is(Kind wanted, std::string_view name) const { return kind == wanted && text == name; }

  /// A dict's value for a key that is text. Null if there is none, or this is no dict.
  Value* find(std::string_view key) const;

  // These throw Malformed for a value of another kind.
  Value& at(std::string_view key) const;
  Value& at(size_t index) const;
  const Value& expect(Kind wanted) const;
  int64_t as_count() const;
  Shape as_shape() const;
};

/// Owns values, which may refer to each other in any way, and holds them to kMaxValues.
class Values {
 public:
  Value* add(Value value);
  Value* integer(int64_t integer) { return add({.kind = Kind::integer, .integer = integer}); }
  Value* number(double number) { return add({.kind = Kind::number, .integer = std::bit_cast<int64_t>(number)}); }
  /// Borrows the text. What is not UTF-8 becomes bytes.
  Value* text(std::string_view text);
  Value* sequence(std::string_view tag, std::span<Value* const> items = {});
  Value* dict(std::string_view tag = "dict", std::span<Value* const> items = {});
  Value* tensor(StoredTensor tensor);
  Value* unreadable(std::string what) { return add({.kind = Kind::unreadable, .text = keep(std::move(what))}); }

  /// Sets a key that the dict does not have yet.
  void put(Value& dict, std::string_view key, Value* value);
  /// The text lives as long as the values do.
  std::string_view keep(std::string text);
  /// Counts work on that many values, so that a pickle cannot have one large value worked on again and again.
  void charge(uint64_t count);

  /// Throws Malformed unless a walk over all of `root` is short and shallow. A pickle can refer to a value twice, so
  /// a small one can hold a cycle, or a tree that doubles at each level.
  void check_walk(const Value& root) const;

 private:
  std::deque<Value> values_;
  std::deque<std::string> texts_;
  std::deque<StoredTensor> tensors_;
  uint64_t charged_ = 0;
  uint64_t text_size_ = 0;
};

bool is_utf8(std::string_view text);

/// An item of a sequence under its index, or a dict's value under its key.
struct Member {
  std::string key;
  const Value* value;
};

/// Empty for a value that is neither a dict nor a sequence.
std::vector<Member> members_of(const Value& container);

}  // namespace cairn::plugin::torch_files
