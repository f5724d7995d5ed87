// The processes of a distributed run, and groups among them.
#pragma once

#include <c10/core/Device.h>
#include <torch/csrc/api/include/torch/version.h>

#include <optional>
#include <string>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "cairn/layout.h"

#if TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR < 208
#error \
    "Cairn needs LibTorch 2.8 or later. Put the headers of the LibTorch that Cairn was built with on the include path."
#endif

namespace c10d {
class Backend;
}

namespace cairn {

/// The default is one process alone.
struct Ranks {
  c10::intrusive_ptr<c10d::Store> store{};
  int rank = 0;
  int world_size = 1;
  /// Without one, every rank is a data-parallel replica.
  std::optional<Mesh> mesh{};
  /// Gloo listens on loopback only. Otherwise it uses GLOO_SOCKET_IFNAME, or the host name's address.
  bool loopback = false;

  /// Joins the ranks that torchrun or `cairn train --nproc` started, going by RANK, WORLD_SIZE,
  /// MASTER_ADDR and MASTER_PORT. Without them, this process is alone. `timeout` is in seconds.
  /// It sets `loopback` if MASTER_ADDR is localhost or 127.0.0.1, and GLOO_SOCKET_IFNAME is not set.
  /// A launcher may pass rank 0 a listening socket for the store, as the descriptor CAIRN_STORE_FD.
  static Ranks from_environment(double timeout = 600);
};

/// Connects all of `ranks` in a new Gloo group, whose keys in the store start with `name`. Its
/// operations fail after `timeout` seconds. Collective.
c10::intrusive_ptr<c10d::Backend> connect_gloo(const Ranks& ranks, const std::string& name, double timeout = 600);

/// The same with NCCL, for tensors on this rank's `gpu`. A name can be used once on a store. Before letting the
/// result go, call its shutdown(), or its abort() if other ranks may be lost.
c10::intrusive_ptr<c10d::Backend> connect_nccl(const Ranks& ranks, const std::string& name, c10::Device gpu,
                                               double timeout = 600);

}  // namespace cairn
