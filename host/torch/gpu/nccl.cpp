// The one file that names the NCCL backend.
#include "gpu/nccl.h"

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "base/fail.h"

#ifdef USE_C10D_NCCL
#include <cstdlib>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

c10::intrusive_ptr<c10d::Backend> cairn::connect_nccl(const Ranks& ranks, const std::string& name, double timeout) {
  if (ranks.loopback) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = std::chrono::milliseconds(static_cast<int64_t>(timeout * 1000));
  options->group_name = name;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(c10::make_intrusive<c10d::PrefixStore>(name, ranks.store),
                                                     ranks.rank, ranks.world_size, options);
}
#else
c10::intrusive_ptr<c10d::Backend> cairn::connect_nccl(const Ranks& ranks, const std::string& /*name*/,
                                                      double /*timeout*/) {
  fail(Kind::usage, "{} ranks on GPUs need NCCL, which this LibTorch lacks. Use one rank, or a LibTorch that has it.",
       ranks.world_size);
}
#endif
