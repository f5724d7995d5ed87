// Reads Python's pickles, of protocols 2 to 5, as plain data. Nothing that a pickle names is imported or called.
#pragma once

#include <functional>
#include <string>

#include "torch_files/value.h"

namespace cairn::plugin::torch_files {

/// How the classes and functions that the caller knows become plain values.
struct KnownClasses {
  /// What calling `name` with a tuple gives. Null for an unknown name, which gives an object.
  std::function<Value*(std::string_view name, const Value& arguments)> call;
  /// Told of each object that has got its state, which it may turn into a value of another kind.
  std::function<void(Value& object)> finish;
};

/// Throws Malformed. The result may hold cycles: see Values::check_walk.
Value& unpickle(std::string pickle, Values& values, const KnownClasses& classes);

}  // namespace cairn::plugin::torch_files
