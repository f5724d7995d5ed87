// Tells weights from the rest of a training checkpoint, by their keys and their form.
#pragma once

#include <string_view>

#include "torch_files/value.h"

namespace cairn::plugin::torch_files {

/// Whether it is a tensor, even one that cannot be read.
inline bool is_tensor(const Value& value) { return value.kind == Kind::tensor || value.kind == Kind::unreadable; }

/// "model", "state_dict", "model_state_dict" or "module".
bool is_usual_key(std::string_view key);
/// Whether the key names an optimizer, a scheduler, random state or the like.
bool is_key_of_training_state(std::string_view key);

bool is_optimizer(const Value& value);
bool has_optimizer(const Value& container);
/// Whether a tensor that lies beside other things is a counter, a loss or random state.
bool is_bookkeeping(const Member& tensor);

/// Whether everything in this dict belongs to one module, whatever its members are called.
bool is_whole_module(const Value& dict);

/// Whether it is a dict with a tensor in it, at any depth but not in an optimizer.
bool holds_tensors(const Value& value);
/// Whether its own members include weights, going by nothing but those.
bool has_own_weights(const Value& dict);
/// Whether it is a dict that has weights at any depth, though no usual key says so.
bool holds_weights(const Value& value);

}  // namespace cairn::plugin::torch_files
