// The run that 1.6 left on three hosts. Hosts a and b have committed step 3, and c has only prepared it.
#include <gmock/gmock.h>

#include <atomic>

#include "golden/golden.h"
#include "golden/hosts_job.h"
#include "repository/parts.h"
#include "support/scoped_variable.h"

namespace cairn::test {
namespace {

/// Gives the step that a job on these hosts goes on from.
int64_t step_resumed_on(const Golden& golden, const std::vector<std::string>& hosts) {
  TestBucket place;
  create_directory(golden / "golden");
  const ScopedVariable root("CAIRN_DIR_ROOT", golden.path());
  place.upload(golden / "run", kGoldenRun);
  std::atomic<int64_t> step = -1;
  const auto errors = run_hosts_job(golden.path(), hosts, Store::local(), [&](PlainState& state, Engine& engine) {
    const int64_t resumed = engine.resume().step;
    EXPECT_EQ(state.wrong().empty(), resumed == 3);
    step = resumed;
  });
  EXPECT_THAT(errors, testing::Each(""));
  return step;
}

TEST(GoldenHosts, GoOnWithAnyOneOfThemMissing) {
  for (const std::vector<std::string>& hosts : {std::vector<std::string>{"a", "b"}, {"c", "a"}, {"b", "new", "c"}}) {
    EXPECT_EQ(step_resumed_on(Golden("1.6"), hosts), 3) << hosts.front();
  }
}

TEST(GoldenHosts, CommitThePreparedDraftOnlyIfAnotherHostHas) {
  const std::string run = read_run_record(Store::local(), Golden("1.6") / "run").value().id;
  for (const std::string other : {"a", "new"}) {
    const Golden golden("1.6");
    const Path stream = golden / "hosts/c" / run / "fast";
    ASSERT_THAT(prepared_in(Store::local(), stream), testing::ElementsAre("fast/step-3"));
    EXPECT_EQ(step_resumed_on(golden, {"c", other}), other == "a" ? 3 : 2);
    EXPECT_THAT(prepared_in(Store::local(), stream), testing::IsEmpty());
    EXPECT_EQ(exists(stream / "step-3"), other == "a");
  }
}

TEST(GoldenHosts, GiveTheirWeightsOnlyOnceTheirFoldersAreMerged) {
  using enum std::filesystem::copy_options;
  const Golden golden("1.6");
  const Path stream = golden / "hosts/a" / names_in(golden / "hosts/a").at(0) / "fast";
  Alone group;
  PlainState state;
  state.add({.model = "default", .name = "w", .shape = {6, 5}});
  Engine engine(Config(), {}, group, group, state);
  EXPECT_THAT([&] { engine.load_weights(stream, ""); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("only one host's part")));
  copy(golden / "hosts/b", golden / "hosts/a", recursive | skip_existing);
  engine.load_weights(stream, "");
  EXPECT_THAT(state.wrong(), testing::IsEmpty());
}

}  // namespace
}  // namespace cairn::test
