#include "cluster/hosts.h"

#include <utility>

namespace cairn::test {
namespace {

constexpr const char* kStorePort = "29400";

}  // namespace

int count_ranks(const Seats& seats) {
  int count = 0;
  for (const Seat& seat : seats) count += seat.ranks;
  return count;
}

Hosts::Hosts(int count, std::filesystem::path folder)
    : folder_(std::move(folder)), network_(count), problem_(network_.problem()) {
  create_directory(folder_ / "scratch");
  const Command keeper{
      "unshare", "--mount",
      "--uts",   "sh",
      "-ec",     "hostname $0; mount -t tmpfs -o size=64m tmpfs scratch; echo ready >&2; exec sleep infinity"};
  try {
    for (int host = 0; host < count && problem_.empty(); ++host) {
      keepers_.emplace_back(keeper + Command{"node" + std::to_string(host)}, folder_).await_log("ready\n");
    }
  } catch (const std::runtime_error& error) {
    problem_ = error.what();
  }
}

Command Hosts::on(int host) const {
  return network_.on(host) + Command{"nsenter",
                                     "--target",
                                     std::to_string(keepers_.at(host).pid()),
                                     "--mount",
                                     "--uts",
                                     "--wd",
                                     "env",
                                     std::string("GLOO_SOCKET_IFNAME=") + Network::kInterface};
}

std::filesystem::path Hosts::disk(int host) const {
  return "/proc/" + std::to_string(keepers_.at(host).pid()) + "/cwd/scratch";
}

void Hosts::wipe(int host) const {
  for (const std::string& name : names_in(disk(host))) remove_all(disk(host) / name);
}

HostsJob::HostsJob(const Hosts& hosts, Seats seats, Launcher launcher, const Command& program)
    : hosts_(hosts), seats_(std::move(seats)) {
  const std::string master = Network::address(seats_.front().host);
  const auto number = [](const char* name, auto value) { return name + std::to_string(value); };
  for (const auto& [host, ranks] : seats_) {
    if (launcher == Launcher::torchrun) {
      const Command torchrun{"torchrun",
                             "--no-python",
                             number("--nnodes=", seats_.size()),
                             number("--node-rank=", processes_.size()),
                             number("--nproc-per-node=", ranks),
                             "--master-addr=" + master,
                             std::string("--master-port=") + kStorePort};
      processes_.emplace_back(hosts_.on(host) + torchrun + program);
      continue;
    }
    for (int place = 0; place < ranks; ++place) {
      const Command variables{number("RANK=", processes_.size()),
                              number("WORLD_SIZE=", count_ranks(seats_)),
                              number("LOCAL_RANK=", place),
                              number("LOCAL_WORLD_SIZE=", ranks),
                              "MASTER_ADDR=" + master,
                              std::string("MASTER_PORT=") + kStorePort};
      processes_.emplace_back(hosts_.on(host) + variables + program);
    }
  }
}

Outcome HostsJob::wait() {
  Outcome all = first().wait();
  for (size_t i = 1; i < processes_.size(); ++i) all.err += processes_[i].wait().err;
  return all;
}

Outcome HostsJob::kill() {
  // One that has only just been started may not be on its host yet. torchrun's ranks have process groups of their own.
  for (const Process& process : processes_) ::kill(-process.pid(), SIGKILL);
  for (const Seat& seat : seats_) hosts_.kill_all_on(seat.host);
  return wait();
}

Settings HostsTest::local_stream(int64_t every_steps) {
  return {"checkpoint.fast.plugin=zero_sharded", "checkpoint.fast.every.steps=" + std::to_string(every_steps),
          "checkpoint.fast.keep.last=2", "checkpoint.fast.local.dir=scratch"};
}

void HostsTest::expect_same_as_straight(int64_t step) const {
  const std::string checkpoint = "/state/step-" + std::to_string(step);
  EXPECT_THAT(cairn({"diff", "run" + checkpoint, "straight" + checkpoint}), Succeeds());
  EXPECT_EQ(metrics("run"), metrics("straight"));
}

}  // namespace cairn::test
