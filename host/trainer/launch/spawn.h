#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace cairn::trainer {

/// Set in the environment of every rank that spawn_rank() starts.
inline constexpr const char* kLaunchedVariable = "CAIRN_LAUNCHED";

/// A socket that listens on a free loopback port, for rank 0 to serve the c10d store on. Left to itself,
/// the store would listen on every interface, and another job could take the port first.
class StoreSocket {
 public:
  StoreSocket();
  StoreSocket(const StoreSocket&) = delete;
  StoreSocket& operator=(const StoreSocket&) = delete;
  ~StoreSocket();

  int descriptor() const { return descriptor_; }
  int port() const { return port_; }

 private:
  int descriptor_;
  int port_ = 0;
};

/// Starts this program again with `arguments`, in the environment that torchrun would give the rank. The
/// kernel kills the rank when the caller dies, however that happens. The caller must have one thread.
pid_t spawn_rank(const std::vector<std::string>& arguments, int rank, int world_size, const StoreSocket& store);

}  // namespace cairn::trainer
