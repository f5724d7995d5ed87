#pragma once

#include "tracking/description.h"

namespace cairn {

/// A global value is the same on every rank that has it, and is stored in the manifest.
enum class ValueScope : uint8_t { global, per_rank };

/// Adds one tracked object's small values to a Description.
class ValueDescriber {
 public:
  ValueDescriber(Description& description, std::string model) : description_(description), model_(std::move(model)) {}

  /// A save reads `value`, and a load writes it. T is one of the types that a Value holds.
  template <typename T>
  void bind(const std::string& name, T& value, ValueScope scope);
  /// The same for a global number of another type, which is stored as a `Wide`.
  template <typename Wide, typename T>
  void bind_as(const std::string& name, T& value) {
    const auto wide = std::make_shared<Wide>(value);
    bind(name, *wide, ValueScope::global);
    description_.restorers.emplace_back([&value, wide] { value = static_cast<T>(*wide); });
  }
  /// Whether training is being resumed from a checkpoint that lacks this global value.
  bool is_missing(const std::string& name) const {
    return description_.loading() && !description_.weights_only() && !description_.stored->values.contains(key(name));
  }
  /// Stores something that is configured. A load leaves it alone, and logs if it has changed.
  void setting(const std::string& name, const Value& value);
  /// Stores a value, and leaves it to the caller to restore it.
  void store(const std::string& name, Value value, ValueScope scope);
  /// Records that the model has an optimizer. A load requires that it had one.
  void optimizer(const std::string& kind);

  /// Names that follow belong to the model's further optimizer of this name, or to the model again if it is empty.
  void set_optimizer_name(std::string name) { optimizer_name_ = std::move(name); }
  std::string qualified(const std::string& name) const {
    return optimizer_name_.empty() ? name : optimizer_name_ + "." + name;
  }
  std::string key(const std::string& name) const { return model_ + "/" + qualified(name); }
  /// Has rank 0 warn, if the two differ, once the load has succeeded.
  void log_change(const std::string& name, const Value& before, const Value& now) const;

 private:
  Description& description_;
  std::string model_;
  std::string optimizer_name_;
};

}  // namespace cairn
