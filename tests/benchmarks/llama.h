// The training state of a 70B Llama, which the simulations save.
#pragma once

#include "state/catalog.h"

namespace cairn {

/// bf16 weights, and fp32 masters and Adam state. Every tensor is cut among all sharding ranks, the worst case.
std::vector<Declaration> llama_declarations(const Mesh& mesh, int stage);

}  // namespace cairn
