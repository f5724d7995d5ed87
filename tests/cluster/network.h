#pragma once

#include <unistd.h>

#include <csignal>
#include <sstream>

#include "cluster/soak.h"
#include "end_to_end/fixture.h"

namespace cairn::test {

/// Hosts, as network namespaces that a switch joins to each other and to nothing else.
class Network {
 public:
  static constexpr const char* kInterface = "cable";

  explicit Network(int hosts = 2) : hosts_(hosts) {
    ip({"netns", "add", switch_});
    ip({"-n", switch_, "link", "add", "switch", "up", "type", "bridge"});
    for (int host = 0; host < hosts_; ++host) {
      const std::string port = "port" + std::to_string(host);
      ip({"netns", "add", name(host)});
      ip({"-n", name(host), "link", "add", kInterface, "type", "veth", "peer", "name", port, "netns", switch_});
      ip({"-n", switch_, "link", "set", port, "master", "switch", "up"});
      ip({"-n", name(host), "address", "add", address(host) + "/24", "dev", kInterface});
      ip({"-n", name(host), "link", "set", "lo", "up"});
      connect(host, true);
    }
  }
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): only if no process can be started
  ~Network() {
    for (int host = 0; host < hosts_; ++host) {
      kill_all_on(host);
      run({"ip", "netns", "delete", name(host)});
    }
    run({"ip", "netns", "delete", switch_});
  }

  /// Empty if all has gone well.
  const std::string& problem() const { return problem_; }

  static std::string address(int host) { return "10.77.0." + std::to_string(host + 1); }
  Command on(int host) const { return {"ip", "netns", "exec", name(host)}; }

  void connect(int host, bool up) { ip({"-n", name(host), "link", "set", kInterface, up ? "up" : "down"}); }

  void kill_all_on(int host) const {
    std::istringstream pids(run({"ip", "netns", "pids", name(host)}).out);
    for (pid_t pid = 0; pids >> pid;) kill(pid, SIGKILL);
  }

 private:
  std::string name(int host) const { return prefix_ + std::to_string(host); }

  void ip(const Command& arguments) {
    if (!problem_.empty()) return;
    const Outcome outcome = run(Command{"ip"} + arguments);
    if (outcome.status != 0) problem_ = "ip: " + outcome.err;
  }

  int hosts_;
  std::string prefix_ = "cairn-test-" + std::to_string(getpid()) + "-";
  std::string switch_ = prefix_ + "switch";
  std::string problem_;
};

class NetworkTest : public TrainingTest {
 protected:
  void SetUp() override {
    if (!is_soak()) GTEST_SKIP() << "slow, so `make test-cluster` runs it";
    if (!network_.emplace().problem().empty())
      GTEST_SKIP() << "cannot make network namespaces: " << network_->problem();
  }

  std::optional<Network> network_;
};

}  // namespace cairn::test
