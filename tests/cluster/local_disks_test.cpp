// A local stream beside a durable one, on hosts that cannot see each other's disks.
#include <set>

#include "cluster/highest_after.h"
#include "cluster/hosts.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

class LocalDisksTest : public HostsTest {
 protected:
  static constexpr int64_t kEnd = 14;

  Command program(const Settings& more = {}) const {
    return Training{.settings = training_ + local_stream(5) + more}.command();
  }

  Outcome train_on(const Seats& seats, const Settings& more = {}, Launcher launcher = Launcher::bare) const {
    return HostsJob(hosts_, seats, launcher, program(more)).wait();
  }

  /// The durable commit of step 8 never ends, so training stands still at step 12, where the next is due. That leaves
  /// step 10 on the hosts and step 4 in the run folder, however slow this test is.
  void train_and_kill(const Seats& seats, Launcher launcher) const {
    const Command hangs{"env", "LD_PRELOAD=" CAIRN_MISHAP, "MISHAP=0 hangs rename state/step-8"};
    HostsJob job(hosts_, seats, launcher, hangs + program());
    job.first().await_log("mishap: struck");
    job.first().await_log("/fast/step-10 ");
    job.kill();
  }

  /// On one machine, and with no local stream.
  void train_straight(int ranks, std::optional<int64_t> stop_after = {}) const {
    ASSERT_THAT(train({"straight", ranks, training_, stop_after}), Succeeds());
  }

  void fill_up_to(int host, uintmax_t room) const {
    write_file(hosts_.disk(host) / "ballast", std::string(space(hosts_.disk(host)).available - room, 'x'));
  }

  const Settings training_{"train.strategy=zero2", "train.steps=" + std::to_string(kEnd)};
  const Seats two_{{0}, {1}};
  /// Enough to start and to begin writing, and a small part of a checkpoint.
  static constexpr uintmax_t kRoom = 32768;
};

TEST_F(LocalDisksTest, NoHostSeesAnothersDiskOrNetwork) {
  for (int host = 0; host < kHosts; ++host) {
    ASSERT_THAT(run(hosts_.on(host) + Command{"sh", "-c", "touch scratch/$(hostname)"}), Succeeds());
  }
  std::set<std::string> networks{std::filesystem::read_symlink("/proc/self/ns/net").string() + "\n"};
  for (int host = 0; host < kHosts; ++host) {
    const std::string name = "node" + std::to_string(host);
    EXPECT_EQ(run(hosts_.on(host) + Command{"find", folder_.path(), "-name", "node*", "-printf", "%f"}).out, name);
    EXPECT_THAT(names_in(hosts_.disk(host)), ElementsAre(name));
    networks.insert(run(hosts_.on(host) + Command{"readlink", "/proc/self/ns/net"}).out);
  }
  EXPECT_THAT(names_in(folder_ / "scratch"), IsEmpty());
  EXPECT_EQ(networks.size(), kHosts + 1);
}

struct Comeback {
  std::string name;
  Seats before;
  int wiped = 0;
  Seats after;
};
std::ostream& operator<<(std::ostream& stream, const Comeback& comeback) { return stream << comeback.name; }

std::vector<Comeback> comebacks() {
  std::vector<Comeback> all{{"InAnotherOrder", {{0}, {1}}, 0, {{1}, {0}}},
                            {"WithANewHostAsTheFirst", {{0, 2}, {1}}, 0, {{2}, {1, 2}}},
                            {"OnFewerHostsWithAsManyRanks", {{0, 2}, {1}, {2}}, 1, {{2, 2}, {0, 2}}},
                            {"OnFewerRanks", {{0}, {1}, {2}}, 0, {{2}, {1}}},
                            {"OnMoreRanks", {{0}, {1}}, 1, {{2}, {1}, {0, 2}}}};
  if (!is_soak()) all.resize(1);
  return all;
}

class LostHostTest : public LocalDisksTest, public testing::WithParamInterface<Comeback> {};

TEST_P(LostHostTest, TheJobGoesOnFromTheLastLocalCommitAndEndsBitIdentical) {
  const auto& [name, before, wiped, after] = GetParam();
  train_and_kill(before, is_soak() ? Launcher::torchrun : Launcher::bare);
  EXPECT_THAT(checkpoints("run/state"), ElementsAre("step-4"));
  hosts_.wipe(wiped);

  const Outcome outcome = train_on(after, {}, Launcher::torchrun);
  ASSERT_THAT(outcome, AllOf(Succeeds(), Logs("/fast/step-10 at step 10"), Logs("made the lost copies")));
  for (const Seat& seat : after) EXPECT_THAT(names_in(hosts_.disk(seat.host)), IsEmpty());

  // Another number of ranks sums in another order, so the other run changes its number at the same step.
  if (count_ranks(before) != count_ranks(after)) train_straight(count_ranks(before), 10);
  train_straight(count_ranks(after));
  expect_same_as_straight(kEnd);
}

INSTANTIATE_TEST_SUITE_P(Back, LostHostTest, testing::ValuesIn(comebacks()), testing::PrintToStringParamName());

TEST_F(LocalDisksTest, AJobThatHasLostTooManyHostsNamesTheMissingFilesAndGoesOnFromTheDurableStream) {
  if (!is_soak()) GTEST_SKIP() << "slow, so `make test-cluster` runs it";
  const Seats all{{0}, {1}, {2}};
  train_and_kill(all, Launcher::torchrun);
  hosts_.wipe(0);
  hosts_.wipe(2);
  const Outcome outcome = train_on(all, {}, Launcher::torchrun);
  ASSERT_THAT(outcome, AllOf(Succeeds(), Logs("run/state/step-4 at step 4")));
  EXPECT_THAT(outcome.err, ContainsRegex("cannot resume from [^ ]*/fast/step-10: [^\n]* missing[^\n]*safetensors"));
  train_straight(3);
  expect_same_as_straight(kEnd);
}

TEST_F(LocalDisksTest, APreemptedJobSavesToTheDurableStreamAndNeedsNoneOfItsHostsAgain) {
  const Settings endless{"train.steps=1000000", "checkpoint.state.every={}"};
  HostsJob job(hosts_, two_, is_soak() ? Launcher::torchrun : Launcher::bare, program(endless));
  job.first().await_log("/fast/step-5 ");
  kill(job.last().pid(), SIGTERM);
  const Outcome stopped = job.wait();
  const int64_t step = highest_after("stopped after step ", stopped.err);
  ASSERT_THAT(checkpoints("run/state"), ElementsAre("step-" + std::to_string(step))) << stopped;
  EXPECT_THAT(stopped, Not(Logs("/fast/step-" + std::to_string(step) + " ")));

  for (const Seat& seat : two_) hosts_.wipe(seat.host);
  const Command one_more = program(endless) + Command{"--stop-after", std::to_string(step + 1)};
  EXPECT_THAT(HostsJob(hosts_, {{2}, {0}}, Launcher::bare, one_more).wait(),
              AllOf(Succeeds(), Logs("run/state/step-" + std::to_string(step) + " at step"), Not(Logs("warning"))));
}

TEST_F(LocalDisksTest, AFullDiskCostsOnlyTheLocalSavesIfOnErrorSaysContinue) {
  train_straight(2);
  // The second has no room even for the host's folder.
  for (const auto& [host, room] : {std::pair<int, uintmax_t>(1, kRoom), std::pair<int, uintmax_t>(0, 0)}) {
    fill_up_to(host, room);
    const Outcome outcome = train_on(two_, {"checkpoint.fast.on_error=continue"});
    ASSERT_THAT(outcome, AllOf(Succeeds(), Logs("fast could not save step 10"), Logs("No space left")));
    EXPECT_EQ(checkpoints("run/state"), checkpoints("straight/state"));
    expect_same_as_straight(kEnd);
    EXPECT_EQ(space(hosts_.disk(host)).available, room);
    hosts_.wipe(host);
    remove_all(folder_ / "run");
  }
}

TEST_F(LocalDisksTest, AFullDiskStopsTheJobIfOnErrorSaysSoAndTheNextGoesOnFromTheDurableStream) {
  fill_up_to(1, kRoom);
  EXPECT_THAT(train_on(two_, {"checkpoint.fast.on_error=stop"}),
              AllOf(ExitsWith(1), Logs("fast could not save step 5"), Logs("No space left")));
  remove(hosts_.disk(1) / "ballast");
  const Outcome outcome = train_on(two_);
  ASSERT_THAT(outcome, AllOf(Succeeds(), Logs("/fast/step-10 ")));
  EXPECT_THAT(outcome.err, ContainsRegex("resumed from [^ ]*run/state/step-[48] "));
  train_straight(2);
  expect_same_as_straight(kEnd);
}

}  // namespace
}  // namespace cairn::test
