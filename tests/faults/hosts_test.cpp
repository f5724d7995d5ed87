// Local streams under the sweeps, and under the loss of hosts.
#include <gmock/gmock.h>

#include "faults/host_loss.h"
#include "faults/sweep.h"

namespace cairn::test {
namespace {

constexpr bool kAndDurable = true;

std::vector<HostStory> stories_on_hosts() {
  return {first_run_on_hosts(on_hosts("zero_sharded", {"ab"})),
          sending_while_writing(on_hosts("zero_sharded", {"ab"})),
          second_run_on_hosts(on_hosts("ddp_full", {"a", 1})),
          second_run_on_hosts(on_hosts("zero_sharded", {"ab", 2, kAndDurable})),
          rolling_forward(on_hosts("zero_sharded", {"ab"})),
          remaking_copies(on_hosts("zero_sharded", {"abc"}), "ba"),
          going_on_on_hosts(on_hosts("zero_sharded", {"ab"})),
          going_on_on_hosts(on_hosts("ddp_full", {"aab", 2, kAndDurable}))};
}

class SweepOnHosts : public testing::TestWithParam<HostStory> {};

TEST_P(SweepOnHosts, AFailedCallBreaksNoPromise) { sweep_io(GetParam().make()); }

TEST_P(SweepOnHosts, APowerCutBreaksNoPromise) { sweep_power_loss(GetParam().make(), {.seeds = 1}); }

INSTANTIATE_TEST_SUITE_P(, SweepOnHosts, testing::ValuesIn(stories_on_hosts()), testing::PrintToStringParamName());

TEST(SendingWhileWriting, TheStorySendsCopiesBeforeTheIndexIsWrittenAndSharesOthers) {
  for (const char* hosts : {"ab", "abc"}) {
    const Story story = sending_while_writing(on_hosts("zero_sharded", {hosts})).make();
    std::set<Path> drafts_with_index;
    std::map<std::string, int> copies_by_operation;
    Mount mount(story.disk, [&](const Call& call) {
      const Path draft = call.path.parent_path().parent_path().filename();
      const std::string name = call.path.filename();
      if (name == "index.json") drafts_with_index.insert(draft);
      const bool is_copy =
          name.ends_with(".safetensors") && name.find(fmt::format("rank{}", call.rank)) == std::string::npos;
      if (is_copy && (call.operation == "share" || !drafts_with_index.contains(draft))) {
        ++copies_by_operation[std::string(call.operation)];
      }
      return Fate::done;
    });
    Ledger ledger(story.promises);
    ASSERT_THAT(story.act(mount, ledger), testing::Each(""));
    EXPECT_GE(copies_by_operation["create"], story.ranks);
    EXPECT_GE(copies_by_operation["share"], 1);
  }
}

TEST(SweepTwice, APowerCutWhileRecoveringFromAKilledJobOnHostsBreaksNoPromise) {
  sweep_kill_then_power_loss(second_run_on_hosts(on_hosts("zero_sharded", {"ab"})).make(), {.seeds = 0});
}

TEST(SweepTwice, APowerCutWhileRecoveringFromAKilledJobOnHostsBesideADurableStreamBreaksNoPromise) {
  sweep_kill_then_power_loss(second_run_on_hosts(on_hosts("ddp_full", {"a", 1, kAndDurable})).make(), {.seeds = 0});
}

/// No copy is left then, so the job may have to fall back.
TEST(EveryLocalDiskDead, TheDurableStreamGoesOnFromWhicheverCallTheyDieAt) {
  for (const Hosts& hosts : {Hosts{"a", 1, kAndDurable}, Hosts{"ab", 2, kAndDurable}}) {
    const Story story = going_on_on_hosts(on_hosts("zero_sharded", hosts)).make();
    for (int death = 0;; death += stride_or(307)) {
      int calls = 0;
      Mount mount(story.disk, [&](const Call& call) {
        return host_with(call.path) != 0 && ++calls > death ? Fate::refused : Fate::done;
      });
      Ledger ledger({.committed = story.promises.committed});
      ASSERT_THAT(story.act(mount, ledger), testing::Each("")) << hosts.of_rank << ", from call " << death;
      // Two steps on from the durable stream's checkpoint, or from the hosts' newest.
      ASSERT_THAT(story.shelf.stamps(Mount(mount.disk().synced_part()).storage()).back(),
                  testing::AnyOf(Stamp{2, 4}, Stamp{2, 5}));
      if (calls <= death) break;
      tally("I/O: all local disks dead from a call on");
    }
  }
}

/// With one host, there is no other copy to make up for it.
TEST(OnTheOnlyHost, OneBadReadAtTheStartNeitherEndsTheRunNorSetsItBack) {
  const Scene scene = on_hosts("ddp_full", {"a", 1});
  const Story story = second_run_on_hosts(scene).make();
  Config config = scene.config();
  config.streams[0].on_error = OnError::go_on;
  for (const Fate fate : {Fate::refused, Fate::botched}) {
    for (int bad = 1, reads = 1; bad <= reads; ++bad) {
      reads = 0;
      Mount mount(story.disk, [&](const Call& call) {
        return call.operation == "read" && host_with(call.path) != 0 && ++reads == bad ? fate : Fate::done;
      });
      Ledger ledger(story.promises);
      ASSERT_THAT(scene.train(storage_of(mount), config, {.job = 2, .saves_at_start = false, .steps = 0}, ledger),
                  testing::Each(""))
          << "read " << bad;
      story.audit(Mount(mount.disk()).storage(), story.promises);
      tally("I/O: reads failed at the start of the only host");
    }
  }
}

TEST(OnTheOnlyHost, AFileThatCannotBeReadIsStillThereOnceTheDiskHasRecovered) {
  const Story story = second_run_on_hosts(on_hosts("ddp_full", {"a", 1})).make();
  bool is_failing = true;
  Mount mount(story.disk, [&](const Call& call) {
    return is_failing && call.operation == "read" && call.path.extension() == ".safetensors" ? Fate::refused
                                                                                             : Fate::done;
  });
  Ledger ledger(story.promises);
  EXPECT_THAT(story.act(mount, ledger), testing::Each(testing::HasSubstr("will not start over")));
  is_failing = false;
  EXPECT_THAT(story.restart(mount, ledger), testing::Each(""));
}

std::vector<HostStory> stories_that_lose_hosts() {
  return {first_run_on_hosts(on_hosts("zero_sharded", {"abc"})),
          sending_while_writing(on_hosts("zero_sharded", {"abc"})),
          second_run_on_hosts(on_hosts("zero_sharded", {"aabc"})),
          second_run_on_hosts(on_hosts("ddp_full", {"abb", 2, kAndDurable})),
          second_run_on_hosts(on_hosts("zero_sharded", {"abcd", 3})),
          rolling_forward(on_hosts("ddp_full", {"abc"})),
          rolling_forward(on_hosts("zero_sharded", {"abbc", 3})),
          remaking_copies(on_hosts("zero_sharded", {"abc"}), "cab"),
          remaking_copies(on_hosts("ddp_full", {"abcd", 3}), "cbaa")};
}

class HostLossSweep : public testing::TestWithParam<HostStory> {};

TEST_P(HostLossSweep, LosingFewerHostsThanThereAreCopiesBreaksNoPromise) {
  sweep_host_loss(GetParam(), GetParam().scene.hosts.copies - 1);
}

INSTANTIATE_TEST_SUITE_P(, HostLossSweep, testing::ValuesIn(stories_that_lose_hosts()),
                         testing::PrintToStringParamName());

TEST(LosingAsManyHostsAsThereAreCopies, TheHostLossSweepFails) {
  using testing::HasSubstr;
  using testing::ThrowsMessage;
  const auto losing = [](const Hosts& hosts) {
    return [=] { sweep_host_loss(second_run_on_hosts(on_hosts("zero_sharded", hosts)), hosts.copies); };
  };
  EXPECT_THAT(losing({"abc", 2}), ThrowsMessage<std::runtime_error>(HasSubstr("will not start over")));
  EXPECT_THAT(losing({"abcd", 3}), ThrowsMessage<std::runtime_error>(HasSubstr("will not start over")));
}

TEST(WithoutASyncOnOneHost, ThePowerLossSweepFails) {
  const Story story = first_run_on_hosts(on_hosts("zero_sharded", {"ab"})).make();
  const auto ignores_files = [](const Call& sync, const Path& /*changed*/) {
    return host_with(sync.path) == 'b' && sync.path.extension() == ".safetensors";
  };
  const auto ignores_commit = [](const Call& sync, const Path& /*changed*/) {
    return host_with(sync.path) == 'b' && sync.path.filename() == kLocalStream;
  };
  for (const PowerLoss& loss : {PowerLoss{0, ignores_files}, PowerLoss{0, ignores_commit}}) {
    EXPECT_THAT([&] { sweep_power_loss(story, loss); },
                testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("power cut")));
    tally("power: kinds of sync taken out, and missed");
  }
}

}  // namespace
}  // namespace cairn::test
