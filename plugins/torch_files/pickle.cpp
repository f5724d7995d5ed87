#include "torch_files/pickle.h"

#include <algorithm>
#include <boost/multiprecision/cpp_int.hpp>

#include "cairn/limits.hpp"

namespace cairn::plugin::torch_files {
namespace {

/// Named as in Python's pickletools. The others are for protocols 0 and 1, or for data outside the pickle.
enum class Opcode : uint8_t {
  mark = '(',
  empty_tuple = ')',
  stop = '.',
  pop = '0',
  pop_mark = '1',
  binbytes = 'B',
  short_binbytes = 'C',
  binfloat = 'G',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  none = 'N',
  binpersid = 'Q',
  reduce = 'R',
  binstring = 'T',
  short_binstring = 'U',
  binunicode = 'X',
  empty_list = ']',
  append = 'a',
  build = 'b',
  global = 'c',
  appends = 'e',
  binget = 'h',
  long_binget = 'j',
  binput = 'q',
  long_binput = 'r',
  setitem = 's',
  tuple = 't',
  setitems = 'u',
  empty_dict = '}',
  proto = 0x80,
  newobj = 0x81,
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
  newtrue = 0x88,
  newfalse = 0x89,
  long1 = 0x8A,
  long4 = 0x8B,
  short_binunicode = 0x8C,
  binunicode8 = 0x8D,
  binbytes8 = 0x8E,
  empty_set = 0x8F,
  additems = 0x90,
  frozenset = 0x91,
  newobj_ex = 0x92,
  stack_global = 0x93,
  memoize = 0x94,
  frame = 0x95,
  bytearray8 = 0x96
};

uint64_t from_little_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) number |= uint64_t{static_cast<uint8_t>(bytes[i])} << (8 * i);
  return number;
}

/// `bytes` is a little-endian number in two's complement.
std::string decimal_digits(std::string_view bytes) {
  const std::vector<uint8_t> digits(bytes.begin(), bytes.end());
  boost::multiprecision::cpp_int number;
  import_bits(number, digits.rbegin(), digits.rend());
  if (static_cast<int8_t>(bytes.back()) < 0) number -= boost::multiprecision::cpp_int(1) << (8 * bytes.size());
  return number.str();
}

class Unpickler {
 public:
  Unpickler(std::string_view pickle, Values& values, const KnownClasses& classes)
      : rest_(pickle), size_(pickle.size()), values_(values), classes_(classes) {}

  Value& run() {
    while (true) {
      const auto opcode = static_cast<Opcode>(number(1));
      if (opcode == Opcode::stop) return *pop();
      if (Value* value = read_literal(opcode)) {
        stack_.push_back(value);
      } else {
        operate(opcode);
      }
    }
  }

 private:
  /// Null if the opcode is not one that just pushes a value.
  Value* read_literal(Opcode opcode) {
    switch (opcode) {
      case Opcode::none:
        return values_.add({});
      case Opcode::newtrue:
      case Opcode::newfalse:
        return values_.add({.kind = Kind::flag, .integer = opcode == Opcode::newtrue ? 1 : 0});
      case Opcode::binint:
        return integer(take(4));
      case Opcode::binint1:
        return small_integer(number(1));
      case Opcode::binint2:
        return values_.integer(static_cast<int64_t>(number(2)));
      case Opcode::long1:
        return integer(counted(1));
      case Opcode::long4:
        return integer(counted(4));
      case Opcode::binfloat:
        return values_.number(std::bit_cast<double>(__builtin_bswap64(number(8))));
      case Opcode::short_binstring:
      case Opcode::short_binunicode:
        return values_.text(counted(1));
      case Opcode::binstring:
      case Opcode::binunicode:
        return values_.text(counted(4));
      case Opcode::binunicode8:
        return values_.text(counted(8));
      case Opcode::short_binbytes:
        return bytes(1);
      case Opcode::binbytes:
        return bytes(4);
      case Opcode::binbytes8:
        return bytes(8);
      case Opcode::bytearray8:
        return values_.add({.kind = Kind::tagged, .text = "bytearray", .state = bytes(8)});
      case Opcode::empty_tuple:
        return values_.sequence("tuple");
      case Opcode::empty_list:
        return values_.sequence("list");
      case Opcode::empty_set:
        return values_.sequence("set");
      case Opcode::empty_dict:
        return values_.dict();
      case Opcode::binget:
        return recall(number(1));
      case Opcode::long_binget:
        return recall(number(4));
      case Opcode::global: {
        const std::string_view module = line();
        return global(module, line());
      }
      default:
        return nullptr;
    }
  }

  void operate(Opcode opcode) {
    switch (opcode) {
      case Opcode::proto:
        if (number(1) > 5) throw Malformed("its protocol is newer than 5");
        return;
      case Opcode::frame:
        take(8);
        return;
      case Opcode::mark:
        values_.charge(1);
        return marks_.push_back(stack_.size());
      case Opcode::pop:
        pop();
        return;
      case Opcode::pop_mark:
        pop_marked();
        return;
      case Opcode::binput:
        return remember(number(1));
      case Opcode::long_binput:
        return remember(number(4));
      case Opcode::memoize:
        return remember(memo_.size());
      case Opcode::tuple:
        return stack_.push_back(values_.sequence("tuple", pop_marked()));
      case Opcode::tuple1:
        return stack_.push_back(values_.sequence("tuple", pop(1)));
      case Opcode::tuple2:
        return stack_.push_back(values_.sequence("tuple", pop(2)));
      case Opcode::tuple3:
        return stack_.push_back(values_.sequence("tuple", pop(3)));
      case Opcode::frozenset:
        return stack_.push_back(values_.sequence("frozenset", pop_marked()));
      case Opcode::append:
        return extend(Kind::sequence, pop(1));
      case Opcode::appends:
      case Opcode::additems:
        return extend(Kind::sequence, pop_marked());
      case Opcode::setitem:
        return extend(Kind::dict, pop(2));
      case Opcode::setitems:
        return extend(Kind::dict, pop_marked());
      case Opcode::stack_global: {
        const std::vector<Value*> names = pop(2);
        return stack_.push_back(global(names[0]->expect(Kind::text).text, names[1]->expect(Kind::text).text));
      }
      case Opcode::newobj_ex:
        pop();
        return call();
      case Opcode::newobj:
      case Opcode::reduce:
        return call();
      case Opcode::build:
        return build(*pop());
      case Opcode::binpersid:
        return stack_.push_back(values_.add({.kind = Kind::storage, .text = "torch.Storage", .state = pop()}));
      default:
        throw Malformed("it has the opcode " + std::to_string(static_cast<int>(opcode)) +
                        ", which a pickle of data in protocols 2 to 5 does not");
    }
  }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) throw Malformed("it ends early");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t number(size_t width) { return from_little_endian(take(width)); }
  std::string_view counted(size_t width) { return take(number(width)); }
  Value* bytes(size_t width) { return values_.add({.kind = Kind::bytes, .text = counted(width)}); }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  Value* integer(std::string_view bytes) {
    if (bytes.empty()) return small_integer(0);
    if (bytes.size() <= 8) {
      const size_t unused = 64 - (8 * bytes.size());
      return values_.integer(static_cast<int64_t>(from_little_endian(bytes) << unused) >> unused);
    }
    // Finding the digits takes quadratic time. The largest in real use are a generator's 128 bits.
    if (bytes.size() > 64) return values_.add({.kind = Kind::object, .text = "builtins.int"});
    return values_.add({.kind = Kind::long_integer, .text = values_.keep(decimal_digits(bytes))});
  }

  /// Most numbers in a checkpoint are small, so they are shared.
  Value* small_integer(uint64_t number) {
    values_.charge(1);
    Value*& shared = small_integers_[number];
    if (shared == nullptr) shared = values_.integer(static_cast<int64_t>(number));
    return shared;
  }

  Value* global(std::string_view module, std::string_view name) {
    if (module.size() + name.size() > kMaxNameSize) throw Malformed("the name of a class is too long");
    // Protocol 2 keeps the names of Python 2.
    std::string whole = std::string(module == "__builtin__" ? "builtins" : module).append(".").append(name);
    if (!is_utf8(whole)) throw Malformed("the name of a class is not text");
    return values_.add({.kind = Kind::global, .text = values_.keep(std::move(whole))});
  }

  void remember(uint64_t index) {
    // Writers count up, so an index is below the number of bytes that have been read.
    if (index > size_ - rest_.size()) throw Malformed("it numbers its values out of order");
    if (index >= memo_.size()) {
      values_.charge(index + 1 - memo_.size());
      memo_.resize(index + 1);
    }
    memo_[index] = &top();
  }

  Value* recall(uint64_t index) {
    if (index >= memo_.size() || memo_[index] == nullptr) throw Malformed("it refers to a value that it does not have");
    values_.charge(1);
    return memo_[index];
  }

  void require_operands(size_t count) const {
    if (stack_.size() - (marks_.empty() ? 0 : marks_.back()) < count) throw Malformed("an opcode lacks its operands");
  }

  Value& top() const {
    require_operands(1);
    return *stack_.back();
  }

  Value* pop() {
    Value* value = &top();
    stack_.pop_back();
    return value;
  }

  std::vector<Value*> pop(size_t count) {
    require_operands(count);
    std::vector<Value*> popped(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  std::vector<Value*> pop_marked() {
    if (marks_.empty()) throw Malformed("an opcode lacks its mark");
    std::vector<Value*> popped = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return popped;
  }

  void extend(Kind kind, const std::vector<Value*>& items) {
    Value& container = top();
    // An unknown class that derives from list or dict is opaque, items and all.
    if (container.kind == Kind::object) return;
    container.expect(kind);
    if (kind == Kind::dict && items.size() % 2 != 0) throw Malformed("a key lacks its value");
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  void call() {
    const Value& arguments = pop()->expect(Kind::sequence);
    const Value& callee = *pop();
    if (callee.kind != Kind::object) callee.expect(Kind::global);
    Value* known = callee.kind == Kind::global ? classes_.call(callee.text, arguments) : nullptr;
    stack_.push_back(
        known != nullptr ? known : values_.add({.kind = Kind::object, .text = callee.text, .items = arguments.items}));
  }

  void build(Value& state) {
    Value& target = top();
    values_.charge(state.items.size());
    if (target.kind == Kind::object) {
      target.state = &state;
      classes_.finish(target);
    } else if (target.kind == Kind::dict && state.find("_metadata") != nullptr) {
      // Module.state_dict() sets this attribute on its OrderedDict.
      target.origin = Origin::module;
    }
  }

  std::string_view rest_;
  size_t size_;
  Values& values_;
  const KnownClasses& classes_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::vector<Value*> memo_;
  std::array<Value*, 256> small_integers_{};
};

}  // namespace

Value& unpickle(std::string pickle, Values& values, const KnownClasses& classes) {
  return Unpickler(values.keep(std::move(pickle)), values, classes).run();
}

}  // namespace cairn::plugin::torch_files
