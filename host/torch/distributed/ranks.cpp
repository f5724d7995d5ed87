#include "cairn/ranks.h"

#include <limits>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "distributed/attempt.h"
#include "distributed/store_calls.h"

namespace cairn {
namespace {

int integer_variable(const char* name, int least, int most = std::numeric_limits<int>::max()) {
  const std::string text = environment_variable(name);
  const auto value = parse_integer(text);
  if (!value || *value < least || *value > most) {
    fail(Kind::usage,
         "the environment variable {} must be a number from {} to {}, not '{}'. Start ranks with torchrun, or unset "
         "WORLD_SIZE to run alone.",
         name, least, most, text);
  }
  return static_cast<int>(*value);
}

}  // namespace

Ranks Ranks::from_environment(double timeout) {
  Ranks ranks;
  if (environment_variable("WORLD_SIZE").empty()) return ranks;
  ranks.world_size = integer_variable("WORLD_SIZE", 1);
  if (ranks.world_size == 1) return ranks;
  ranks.rank = integer_variable("RANK", 0, ranks.world_size - 1);

  const std::string host = environment_variable("MASTER_ADDR");
  if (host.empty()) fail(Kind::usage, "WORLD_SIZE is set but MASTER_ADDR is not. Set it to rank 0's address.");
  // A job on several machines may give rank 0's own machine such an address, and must then name the interface.
  ranks.loopback = (host == "127.0.0.1" || host == "localhost") && environment_variable("GLOO_SOCKET_IFNAME").empty();

  c10d::TCPStoreOptions options;
  options.port = static_cast<uint16_t>(integer_variable("MASTER_PORT", 1, 65535));
  const bool is_torchruns = environment_variable("TORCHELASTIC_USE_AGENT_STORE") == "True";
  options.isServer = ranks.rank == 0 && !is_torchruns;
  options.timeout = milliseconds(timeout);
  // A TCPStore that opens its own socket listens on every interface, so a launcher passes one in.
  if (options.isServer && !environment_variable("CAIRN_STORE_FD").empty()) {
    options.masterListenFd = integer_variable("CAIRN_STORE_FD", 0);
  }
  try {
    ranks.store =
        call_with_timeout(timeout, [host, options] { return c10::make_intrusive<c10d::TCPStore>(host, options); });
  } catch (const std::exception& error) {
    fail(Kind::failed, "rank {} could not {} the store at {}:{}: {}", ranks.rank,
         options.isServer ? "open" : "reach rank 0, which has", host, options.port, first_sentence(error));
  }
  if (is_torchruns) ranks.store = store_of_this_attempt(ranks, timeout);
  return ranks;
}

}  // namespace cairn
