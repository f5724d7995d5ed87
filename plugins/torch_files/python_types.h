// The types of Python's standard library and of NumPy that are plain data.
#pragma once

#include "torch_files/value.h"

namespace cairn::plugin::torch_files {

/// What calling `name` would give. Null for any other name, and for arguments that no plain value has.
Value* make_python_value(std::string_view name, const Value& arguments, Values& values);

/// Turns an object that is a NumPy array of numbers into a Kind::array, and leaves any other as it is.
void finish_numpy_array(Value& object, Values& values);

}  // namespace cairn::plugin::torch_files
