// Tensors, and PyTorch's other plain types, from the calls that its pickles have for them.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "torch_files/value.h"

namespace cairn::plugin::torch_files {

/// The storages that lie beside a pickle.
struct Storages {
  /// Throws if there is none with that key.
  std::function<std::shared_ptr<Storage>(std::string_view key)> find;
  bool are_big_endian = false;
};

/// What calling `name` would give. Null for any other name. A kind of tensor that cannot be read is never null, but
/// Kind::unreadable, so that it is not taken for something that a model can do without.
Value* make_torch_value(std::string_view name, const Value& arguments, const Storages& storages, Values& values);

/// The dtype that a global such as torch.float32 stands for, if Cairn has it.
std::optional<Dtype> dtype_of_global(const Value& global);

}  // namespace cairn::plugin::torch_files
