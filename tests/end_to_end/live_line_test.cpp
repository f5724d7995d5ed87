// What the program shows on a real terminal, and what it leaves out elsewhere.
#include <csignal>

#include "cairn/progress.h"
#include "end_to_end/fixture.h"
#include "end_to_end/screen.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;
using testing::Not;
using testing::SizeIs;
using testing::StartsWith;

class LiveLineTest : public TrainingTest {
 protected:
  /// `variables` are set on top of those of an ordinary terminal.
  Process start_on_terminal(const Command& command, const Command& variables = {}, int columns = 120) const {
    const Command env{"env", "-u", "NO_COLOR", "-u", "CAIRN_LOG", "TERM=xterm"};
    return Process(env + variables + command, folder_.path(), Terminal{columns});
  }

  Screen screen_of(const Command& command, const Command& variables = {}, int columns = 120) const {
    const Outcome outcome = start_on_terminal(command, variables, columns).wait();
    EXPECT_THAT(outcome, Succeeds());
    return Screen(outcome.err);
  }
};

TEST_F(LiveLineTest, ShowsTrainingAndASaveInFlightAndNoProcessesLogTearsIt) {
  const Settings always_saving{"train.steps=1000000", "checkpoint.state.every={steps=1}",
                               "checkpoint.state.keep={last=1}"};
  Process job = start_on_terminal(Training{.ranks = 2, .settings = always_saving}.command());
  job.await_log("tokens/s  saving state");
  kill(job.pid(), SIGINT);
  const Outcome outcome = job.wait();
  ASSERT_THAT(outcome, ExitsWith(kExitPreempted));

  const Screen screen(outcome.err);
  EXPECT_THAT(
      screen.erased,
      Contains(MatchesRegex(R"(step [0-9]+/1000000  loss [0-9.]+  [0-9dhms ]+ left  [0-9]+ tokens/s  saving state)")));
  EXPECT_THAT(screen.erased, AllOf(Contains(StartsWith("starting  ")),
                                   Each(MatchesRegex("(reading the data |starting |step) [0-9].*"))));
  EXPECT_THAT(screen.lines, Contains(HasSubstr("interrupted"))) << "the launcher's line";
  EXPECT_THAT(screen.lines, Each(MatchesRegex("[0-9:]{8} [a-z].*")));
  EXPECT_THAT(screen.lines.back(), HasSubstr("stopped after step"));
}

TEST_F(LiveLineTest, FitsANarrowTerminalAndHasNoColourUnderNoColor) {
  const Screen screen = screen_of(Training{}.command(), {"NO_COLOR=1"}, 30);
  EXPECT_THAT(screen.erased, Each(SizeIs(testing::Lt(30))));
  EXPECT_THAT(screen.erased, Contains(StartsWith("step 10/10  loss ")));
  EXPECT_FALSE(screen.styled);

  const Screen listing = screen_of(cairn_command({"ls", "run"}), {}, 50);
  EXPECT_TRUE(listing.styled);
  EXPECT_THAT(listing.lines, AllOf(SizeIs(4), Each(SizeIs(testing::Le(50))), Contains(HasSubstr("latest"))));
  EXPECT_THAT(listing.lines.back(), StartsWith("state/step-10 "));
}

TEST_F(LiveLineTest, ShowsEachLongCommandToItsEndAndLeavesOnlyTheResult) {
  ASSERT_THAT(train({}), Succeeds());
  const std::vector<std::pair<Command, std::string>> commands{
      {{"verify", "run/state"}, "verifying"},
      {{"diff", "run/state", "run/state/step-10"}, "comparing"},
      {{"convert", "run/state", "packed", "--plugin=hf_export"}, "converting"},
      {{"unpack", "packed", "model"}, "unpacking"}};
  for (const auto& [arguments, activity] : commands) {
    const Screen screen = screen_of(cairn_command(arguments));
    EXPECT_THAT(screen.erased, Contains(StartsWith(activity + " 100% of ")));
    EXPECT_THAT(screen.lines, ElementsAre(Not(HasSubstr(activity))));
  }
}

TEST_F(LiveLineTest, IsLeftOutWhereItWouldBeInTheWay) {
  const Outcome piped = run(Command{"env", "TERM=xterm"} + Training{}.command(), folder_.path());
  ASSERT_THAT(piped, AllOf(Succeeds(), Logs("step 10/10  loss ")));
  EXPECT_EQ(piped.out, "");
  EXPECT_EQ(piped.err.find_first_of("\r\033"), std::string::npos);

  const Command verify = cairn_command({"verify", "run/state"});
  const Screen dumb = screen_of(verify, {"TERM=dumb"});
  EXPECT_THAT(dumb.erased, IsEmpty());
  EXPECT_FALSE(dumb.styled);
  EXPECT_THAT(screen_of(verify, {"CAIRN_LOG=warning"}).erased, IsEmpty());
  const Command behind_a_prompt{"bash", "-mc", R"(printf 'typed '; "$@" & wait $!)", "bash"};
  const Screen shell = screen_of(behind_a_prompt + Training{}.command());
  EXPECT_THAT(shell.erased, IsEmpty());
  EXPECT_THAT(shell.lines, Contains(AllOf(StartsWith("typed "), HasSubstr("resumed from"))));

  const Screen redirected = screen_of(Command{"sh", "-c", R"("$@" >result)", "sh"} + verify);
  EXPECT_THAT(redirected.lines, IsEmpty());
  EXPECT_THAT(read_file(folder_ / "result"), MatchesRegex("run/state/step-10: OK [^\033]*"));
}

}  // namespace
}  // namespace cairn::test
