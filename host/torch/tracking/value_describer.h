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
  void setting(const std::string& name, const Value& value);
  /// Records that the model has an optimizer. A load requires that it had one.
  void optimizer(const std::string& kind);

  std::string key(const std::string& name) const { return model_ + "/" + name; }
  void log_change(const std::string& name, const Value& before, const Value& now) const;

 private:
  void store(const std::string& name, Value value, Scope scope);

  Description& description_;
  std::string model_;
};

}  // namespace cairn
