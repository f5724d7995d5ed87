#pragma once

#include "cairn/ranks.h"

namespace cairn {

/// Like connect_gloo(), for tensors on each rank's own GPU. A name can be used once on a store. Call shutdown() on
/// the result, or abort() if other ranks may be lost, before letting it go.
c10::intrusive_ptr<c10d::Backend> connect_nccl(const Ranks& ranks, const std::string& name, double timeout);

}  // namespace cairn
