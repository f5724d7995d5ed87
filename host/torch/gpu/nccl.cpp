// The one file that names the NCCL backend.
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "base/fail.h"
#include "cairn/ranks.h"

#if defined(USE_C10D_NCCL) && defined(CAIRN_HAS_NCCL_HEADER)
#include <torch/csrc/cuda/nccl.h>

#include <cstdlib>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "distributed/group_store.h"
#include "distributed/store_calls.h"

namespace cairn {
namespace {

/// ProcessGroupNCCL::Options changes size with NCCL's version, so another version's header would corrupt memory.
void check_nccl_header() {
  const uint64_t built_with = torch::cuda::nccl::version();
  const uint64_t major = built_with >> 32;
  const uint64_t minor = (built_with >> 16) & 0xffff;
  if (major == NCCL_MAJOR && minor == NCCL_MINOR) return;
  fail(Kind::usage,
       "Cairn was compiled with the nccl.h of NCCL {0}.{1}, but this LibTorch with that of {2}.{3}. Build Cairn again "
       "with -DCAIRN_NCCL_INCLUDE_DIR=FOLDER, naming the folder of NCCL {2}.{3}'s nccl.h.",
       NCCL_MAJOR, NCCL_MINOR, major, minor);
}

}  // namespace
}  // namespace cairn

c10::intrusive_ptr<c10d::Backend> cairn::connect_nccl(const Ranks& ranks, const std::string& name, c10::Device gpu,
                                                      double timeout) {
  check_nccl_header();
  const auto store = c10::make_intrusive<c10d::PrefixStore>(name, store_for_a_group(ranks));
  if (ranks.loopback || ranks.world_size == 1) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = milliseconds(timeout);
  options->group_name = name;
  const auto nccl = c10::make_intrusive<c10d::ProcessGroupNCCL>(store, ranks.rank, ranks.world_size, options);
  // Without this, the first collective would connect, and would wait for a lost rank with no timeout.
  call_with_timeout(timeout, [nccl, gpu] { nccl->eagerConnectSingleDevice(gpu); });
  return nccl;
}
#else
c10::intrusive_ptr<c10d::Backend> cairn::connect_nccl(const Ranks& ranks, const std::string& /*name*/,
                                                      c10::Device /*gpu*/, double /*timeout*/) {
  fail(Kind::usage,
       "{} ranks on GPUs need NCCL, which this build of Cairn lacks. Use one rank or CPUs, or build it as docs/gpu.md "
       "says.",
       ranks.world_size);
}
#endif
