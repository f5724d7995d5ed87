#pragma once

#include "cairn/state.h"
#include "tracking/description.h"

namespace cairn {

/// Adds one tracked object's small values to a Description.
class ValueDescriber {
 public:
  ValueDescriber(Description& description, std::string model) : description_(description), model_(std::move(model)) {}

  /// For the types of State::value.
  template <typename T>
  void bind(const std::string& name, T& value, Scope scope);
  /// For a global number of another type, which `Wide` holds exactly.
  template <typename Wide, typename T>
  void bind_as(const std::string& name, T& value) {
    const auto wide = std::make_shared<Wide>(value);
    bind(name, *wide, Scope::global);
    description_.restorers.emplace_back([&value, wide] { value = static_cast<T>(*wide); });
  }
  void setting(const std::string& name, const Value& value);
  /// Records that the model has an optimizer. A load requires that it had one.
  void optimizer(const std::string& kind);

  /// Names that follow belong to the model's further optimizer of this name, or to the model again if it is empty.
  void set_optimizer_name(std::string name) { optimizer_name_ = std::move(name); }
  std::string qualified(const std::string& name) const {
    return optimizer_name_.empty() ? name : optimizer_name_ + "." + name;
  }
  std::string key(const std::string& name) const { return model_ + "/" + qualified(name); }
  void log_change(const std::string& name, const Value& before, const Value& now) const;

 private:
  void store(const std::string& name, Value value, Scope scope);

  Description& description_;
  std::string model_;
  std::string optimizer_name_;
};

}  // namespace cairn
