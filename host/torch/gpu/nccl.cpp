// The one file that names the NCCL backend.
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "base/fail.h"
#include "cairn/ranks.h"

#ifdef USE_C10D_NCCL
#include <cstdlib>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

#include "distributed/store_calls.h"

c10::intrusive_ptr<c10d::Backend> cairn::connect_nccl(const Ranks& ranks, const std::string& name, c10::Device gpu,
                                                      double timeout) {
  if (ranks.loopback) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = milliseconds(timeout);
  options->group_name = name;
  const auto nccl = c10::make_intrusive<c10d::ProcessGroupNCCL>(
      c10::make_intrusive<c10d::PrefixStore>(name, ranks.store), ranks.rank, ranks.world_size, options);
  // Or else the first collective would connect, and wait for a lost rank with no timeout.
  within(timeout, [nccl, gpu] { nccl->eagerConnectSingleDevice(gpu); });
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
