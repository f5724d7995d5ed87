#include "end_to_end/job.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <string>

namespace cairn::test {

StoreListener::StoreListener() : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (socket_ < 0 || bind(socket_, generic, size) != 0 || listen(socket_, SOMAXCONN) != 0 ||
      getsockname(socket_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen on loopback");
  }
  port_ = ntohs(address.sin_port);
}

StoreListener::~StoreListener() { close(socket_); }

Command StoreListener::variables() const {
  return {"MASTER_ADDR=127.0.0.1", "MASTER_PORT=" + std::to_string(port_), "CAIRN_STORE_FD=" + std::to_string(socket_)};
}

Job::Job(int ranks, const Command& command, const std::filesystem::path& working_dir) {
  const StoreListener store;
  for (int rank = 0; rank < ranks; ++rank) {
    Command line{"env", "RANK=" + std::to_string(rank), "WORLD_SIZE=" + std::to_string(ranks)};
    for (const Command& words : {store.variables(), command}) line.insert(line.end(), words.begin(), words.end());
    ranks_.emplace_back(line, working_dir);
  }
}

void Job::kill() {
  // Stopped first, so that none lives to notice another's death and fail by itself.
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const Process& rank : ranks_) ::kill(rank.pid(), signal);
  }
}

Outcome Job::wait() {
  Outcome all = ranks_[0].wait();
  for (size_t rank = 1; rank < ranks_.size(); ++rank) {
    const Outcome outcome = ranks_[rank].wait();
    all.out += outcome.out;
    all.err += outcome.err;
    if (outcome.status != all.status) {
      throw std::runtime_error("rank " + std::to_string(rank) + " ended with status " + std::to_string(outcome.status) +
                               " and rank 0 with " + std::to_string(all.status) + ":\n" + all.err);
    }
  }
  return all;
}

}  // namespace cairn::test
