#include "launch/spawn.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/fail.h"
#include "base/log.h"

namespace cairn::trainer {
namespace {

void set_variable(const char* name, int value) { setenv(name, std::to_string(value).c_str(), 1); }

void enter_rank_environment(int rank, int world_size, const StoreSocket& store) {
  set_variable(kLaunchedVariable, 1);
  set_variable("RANK", rank);
  set_variable("LOCAL_RANK", rank);
  set_variable("WORLD_SIZE", world_size);
  set_variable("LOCAL_WORLD_SIZE", world_size);
  setenv("MASTER_ADDR", "127.0.0.1", 1);
  unsetenv("GLOO_SOCKET_IFNAME");  // these ranks stay on loopback, whatever other jobs use
  set_variable("MASTER_PORT", store.port());
  if (rank == 0 && world_size > 1) {
    fcntl(store.descriptor(), F_SETFD, 0);  // keeps it open across exec
    set_variable("CAIRN_STORE_FD", store.descriptor());
  }
}

}  // namespace

StoreSocket::StoreSocket() : descriptor_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (descriptor_ < 0 || bind(descriptor_, generic, size) != 0 || listen(descriptor_, SOMAXCONN) != 0 ||
      getsockname(descriptor_, generic, &size) != 0) {
    const int cause = errno;
    close(descriptor_);
    fail(Kind::failed, "cannot listen on 127.0.0.1 for the ranks: {}", std::strerror(cause));
  }
  port_ = ntohs(address.sin_port);
}

StoreSocket::~StoreSocket() { close(descriptor_); }

pid_t spawn_rank(const std::vector<std::string>& arguments, int rank, int world_size, const StoreSocket& store) {
  // By its real name, so that ps shows the ranks as "cairn" and not as "exe".
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::vector<char*> argv{program.data()};
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);

  const pid_t launcher = getpid();
  const pid_t pid = fork();
  if (pid < 0) fail(Kind::failed, "cannot start rank {}: {}", rank, std::strerror(errno));
  if (pid > 0) return pid;

  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != launcher) _exit(1);  // it died before the line above
  enter_rank_environment(rank, world_size, store);
  execv(program.c_str(), argv.data());
  log::error("cannot run {}: {}", program, std::strerror(errno));
  _exit(1);
}

}  // namespace cairn::trainer
