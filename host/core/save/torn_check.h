// An overlapped save copies tensors while the next step runs. If one of them is written before before_update(), the
// snapshot may mix two steps: it is torn. Comparing a fingerprint from before and after the copy finds that out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace cairn {

/// Changes with the tensor's version counter, and with a few samples of its bytes. The samples are for updates that
/// bypass the counter, as SGD's does, and those change nearly every element. For a tensor on a device, give no bytes,
/// since reading them would make training wait.
uint64_t tensor_fingerprint(uint64_t version, std::span<const std::byte> host_bytes);

}  // namespace cairn
