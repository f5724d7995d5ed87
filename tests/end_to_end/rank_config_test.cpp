// Ranks of `cairn train` that are started with different settings.
#include "end_to_end/fixture.h"
#include "end_to_end/job.h"

namespace cairn::test {
namespace {

class RankConfigTest : public TrainingTest {
 protected:
  /// Two ranks, of which the second gets more arguments.
  Outcome train_with_second(const std::string& arguments) const {
    const std::string script = R"(if [ "$RANK" = 1 ]; then exec "$@" )" + arguments + R"(; else exec "$@"; fi)";
    const Training training{.settings = {"train.steps=2"}};
    return Job(2, Command{"sh", "-c", script, "sh"} + training.command(), folder_.path()).wait();
  }
};

TEST_F(RankConfigTest, TheTrainersKeysAreComparedBeforeAnythingIsWritten) {
  write_file(folder_ / "other.txt", read_file(folder_ / "corpus.txt") + "and one more stone");
  EXPECT_THAT(
      train_with_second("--set train.strategy=zero1 --set optimizer.lr=0.5 --set run.seed=4 "
                        "--set data.micro_batch_size=1 --set data.path=other.txt --set model.dropout=0 "
                        "--set train.freeze=lm_head.weight "
                        "--set eval.fraction=0.1 --set checkpoint.state.options.max_shard_size=1kB"),
      testing::AllOf(ExitsWith(2), Logs(R"(train.strategy is "ddp" on rank 0, but "zero1" on rank 1)"),
                     Logs("optimizer.lr is 0.01 on rank 0, but 0.5 on rank 1"), Logs("run.seed is 3"),
                     Logs("data.micro_batch_size is 2"), Logs("data.path's content is"), Logs("model.dropout is 0.1"),
                     Logs("[eval] is"), Logs("train.freeze is"), Logs("options.max_shard_size is")));
  EXPECT_FALSE(exists(folder_ / "run"));
}

TEST_F(RankConfigTest, ThreadsLoggingAndThePlaceOfTheDataMayDiffer) {
  std::filesystem::copy(folder_ / "corpus.txt", folder_ / "copy.txt");
  EXPECT_THAT(train_with_second("--set train.threads=2 --set train.log_every=1 --set data.path=copy.txt"),
              testing::AllOf(Succeeds(), testing::Not(Logs("rank 0's"))));
}

}  // namespace
}  // namespace cairn::test
