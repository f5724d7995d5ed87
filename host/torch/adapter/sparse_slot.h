// Optimizer state that is a sparse tensor, as SGD's momentum is for a sparse gradient.
#pragma once

#include "adapter/describer.h"

namespace cairn {

/// Whether the checkpoint being loaded has this slot in sparse form.
bool has_sparse_slot(const ObjectDescriber& model, const DescribedTensor& parameter, const std::string& name);

/// Stores the indices and values as they are, since even the order of the entries decides how later sums round.
void describe_sparse_slot(Describer& describer, const at::Tensor& parameter, const std::string& name,
                          at::Tensor& tensor);

}  // namespace cairn
