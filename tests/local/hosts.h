// Jobs whose ranks are threads, and whose hosts each have a folder of their own.
#pragma once

#include <gmock/gmock.h>

#include <mutex>

#include "core/plain_state.h"
#include "local/watched_group.h"

namespace cairn::test {

/// The name of each rank's host.
using Hosts = std::vector<std::string>;

/// One rank. Every element of its state depends on the step, except in the model "frozen".
class HostsJob {
 public:
  HostsJob(const Config& config, Group& steps, Group& commits, const EngineServices& services, int64_t elements,
           bool with_frozen_model);

  /// Checks that the state is that of the step that it gives.
  Start resume();
  /// Leaves the saves in flight.
  void train_to(int64_t step, const Step& last = {});

  Group& group;
  PlainState state;
  Engine engine;
  int64_t history = 0;  ///< jobs that differ in this have different states at one step

 private:
  std::vector<std::byte> bytes_at(int64_t step, const PlainState::Tensor& tensor) const;
};

/// A run with the local stream "fast", which saves every 2 steps, and "durable", which saves every 10.
class HostsTest : public testing::Test {
 protected:
  HostsTest();
  ~HostsTest() override;

  /// Gives what rank 0 has thrown, which must be what all have.
  std::string error_of(const Hosts& hosts, const std::function<void(HostsJob&)>& body);
  void run(const Hosts& hosts, const std::function<void(HostsJob&)>& body) { EXPECT_EQ(error_of(hosts, body), ""); }
  /// Resumes, trains and ends without finish(), once its saves have. Gives where it has started from, as STREAM/NAME.
  std::string train_to(const Hosts& hosts, int64_t step);
  /// The same, but from where it has started, its states are those of this HostsJob::history.
  void train_in_history(int64_t history, const Hosts& hosts, int64_t step);
  std::string resumed(const Hosts& hosts) { return train_to(hosts, 0); }

  Stream& fast() { return config_.streams.at(0); }
  Stream& durable() { return config_.streams.at(1); }
  /// The local stream's folder on a host that a job has run on.
  Path stream_on(const std::string& host) const;
  void wipe(const std::string& host) const { std::filesystem::remove_all(folder_ / "scratch" / host); }
  /// For each file of a checkpoint, but for the manifest, the hosts that have it.
  std::map<std::string, Hosts> holders_of(const std::string& checkpoint, const Hosts& hosts) const;
  /// What has been logged since the last call.
  std::string take_log();

  TemporaryFolder folder_;
  Config config_;
  int64_t elements_ = 1000;
  bool with_frozen_model_ = false;
  std::map<std::string, Store*> disks_;  ///< by host, for those with faults
  /// For all of a rank's groups.
  std::function<WatchedGroup::Hooks(int rank)> hooks_of_ = [](int /*rank*/) { return WatchedGroup::Hooks(); };

 private:
  std::mutex log_mutex_;
  std::string log_;
};

}  // namespace cairn::test
