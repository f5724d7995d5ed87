// The one file that names the Gloo backend. Everything else uses c10d::Backend.
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "cairn/ranks.h"
#include "distributed/group_store.h"
#include "distributed/store_calls.h"

namespace cairn {
namespace {

using Gloo = c10d::ProcessGroupGloo;

std::vector<std::shared_ptr<gloo::transport::Device>> devices_for(const Ranks& ranks) {
  if (ranks.loopback || ranks.world_size == 1) return {Gloo::createDeviceForHostname("127.0.0.1")};
  const std::string interfaces = environment_variable("GLOO_SOCKET_IFNAME");
  if (interfaces.empty()) return {Gloo::createDefaultDevice()};
  std::vector<std::shared_ptr<gloo::transport::Device>> devices;
  for (const std::string& name : split(interfaces, ',')) {
    try {
      devices.push_back(Gloo::createDeviceForInterface(name));
    } catch (const std::exception& error) {
      fail(Kind::usage, "it cannot use the interface '{}' ({})", name, first_sentence(error));
    }
  }
  return devices;
}

c10::intrusive_ptr<c10d::Backend> join_gloo(const Ranks& ranks, const c10::intrusive_ptr<c10d::Store>& store,
                                            const std::string& name, const c10::intrusive_ptr<Gloo::Options>& options) {
  // A name may be used again on one store, and must then not find the addresses of the earlier group.
  const int64_t generation = (store->add(name + "/joined", 1) - 1) / ranks.world_size;
  return c10::make_intrusive<Gloo>(
      c10::make_intrusive<c10d::PrefixStore>(name + "/" + std::to_string(generation), store), ranks.rank,
      ranks.world_size, options);
}

}  // namespace

c10::intrusive_ptr<c10d::Backend> connect_gloo(const Ranks& ranks, const std::string& name, double timeout) {
  const c10::intrusive_ptr<c10d::Store> store = store_for_a_group(ranks);
  const auto options = Gloo::Options::create(milliseconds(timeout));
  try {
    options->devices = devices_for(ranks);
  } catch (const std::exception& error) {
    fail(Kind::usage, "rank {} has no address for Gloo: {}. Set GLOO_SOCKET_IFNAME to one of its network interfaces.",
         ranks.rank, first_sentence(error));
  }
  try {
    return call_with_timeout(timeout, [ranks, store, name, options] { return join_gloo(ranks, store, name, options); });
  } catch (const std::exception& error) {
    fail(Kind::failed, "rank {} could not connect to the others through Gloo: {}", ranks.rank, first_sentence(error));
  }
}

}  // namespace cairn
