// Bad input stops a run before step 1, with one message that names the cause.
#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

using testing::AllOf;

struct BadInput {
  std::string name;
  Settings settings;
  std::vector<std::string> message;  ///< what it must contain
};

void PrintTo(const BadInput& input, std::ostream* out) { *out << input.name; }

int count_errors(const std::string& log) {
  int errors = 0;
  for (size_t at = log.find("error: "); at != std::string::npos; at = log.find("error: ", at + 1)) ++errors;
  return errors;
}

class BadSettingTest : public TrainingTest, public testing::WithParamInterface<BadInput> {};

TEST_P(BadSettingTest, IsReportedOnceBeforeStepOne) {
  write_file(folder_ / "plugins/libcairn_prose.so", "This is no library.");
  write_file(folder_ / "no-weights/config.json", R"({"model_type": "gpt2", "n_layer": 1, "n_embd": 12})");

  const Outcome outcome = train({.ranks = 2, .settings = GetParam().settings, .stop_after = 5});
  EXPECT_THAT(outcome, ExitsWith(2));
  for (const std::string& text : GetParam().message) EXPECT_THAT(outcome, Logs(text));
  EXPECT_EQ(count_errors(outcome.err), 1) << outcome;
  EXPECT_FALSE(exists(folder_ / "run/metrics.jsonl"));
}

INSTANTIATE_TEST_SUITE_P(
    Each, BadSettingTest,
    testing::ValuesIn(std::vector<BadInput>{
        {"WrongType", {"train.steps=many"}, {"train.steps must be a whole number"}},
        {"OutOfRange", {"model.dropout=1.5"}, {"model.dropout must be from 0 to 1"}},
        {"MissingData", {"data.path=absent.txt"}, {"absent.txt", "No such file"}},
        {"ShortData", {"data.batch_size=25"}, {"run.toml:14", "too short for one batch"}},
        {"TokensBeyondTheVocabulary", {"model.vocab_size=100"}, {"beyond the model's vocabulary of 100"}},
        {"MoreRanksThanSamples", {"data.batch_size=1"}, {"2 ranks cannot share a batch of 1"}},
        {"UnwritableFolder", {"run.dir=corpus.txt/run"}, {"corpus.txt/run"}},
        {"MissingPlugin",
         {"plugins.dirs=plugins", "checkpoint.state.plugin=zero_shraded"},
         {"Did you mean 'zero_sharded'?", "cairn/plugins"}},
        {"NoPlugin", {"plugins.dirs=plugins", "checkpoint.state.plugin=prose"}, {"libcairn_prose.so"}},
        {"UnknownPluginOption", {"checkpoint.state.options.max_shard_sise=1"}, {"Did you mean 'max_shard_size'?"}},
        {"BadExportOption", {"checkpoint.export={plugin='hf_export', options={dtype='fp7'}}"}, {"fp7"}},
        {"MissingCheckpoint", {"resume.from=absent"}, {"absent"}},
        {"WeightsOfNoCheckpoint", {"resume.mode=weights"}, {"needs resume.from to name a checkpoint"}},
        {"MistypedMetric", {"checkpoint.state.keep={best=1, metric='los'}"}, {"Did you mean 'loss'?"}},
        {"UnmeasuredMetric", {"checkpoint.state.keep={best=1, metric='eval_loss'}"}, {"only with an [eval] table"}},
        {"Episodes", {"checkpoint.state.every={episodes=2}"}, {"every.episodes would never be due"}},
        {"ModelWithoutWeights", {"model={from='no-weights'}", "data.format=bytes"}, {"no-weights"}},
        {"NothingToResumeFrom", {"checkpoint.state.plugin=hf_export"}, {"--stop-after needs"}}}),
    testing::PrintToStringParamName());

using BadInputTest = TrainingTest;

TEST_F(BadInputTest, ATypoIsFoundByFileAndLine) {
  write_file(folder_ / "run.toml", "[data]\npath = 'corpus.txt'\nbatch_sise = 4\n");
  EXPECT_THAT(train({}), AllOf(ExitsWith(2), Logs("run.toml:3"), Logs("Did you mean 'batch_size'?")));
}

TEST_F(BadInputTest, AConfigFromAPipeServesOneProcessButNotSeveral) {
  const Command piped = Command{"sh", "-c", R"(cat run.toml | "$@")", "sh"} + cairn_command({"train", "/dev/stdin"});
  EXPECT_THAT(run(piped + Command{"--nproc=2"}, folder_.path()), AllOf(ExitsWith(2), Logs("/dev/stdin is a pipe")));
  EXPECT_THAT(run(piped, folder_.path()), AllOf(Succeeds(), Logs("saved runs/default/state/step-10")));
}

TEST_F(BadInputTest, ARunWithNoStreamSaysSoAndKeepsToItsFolder) {
  write_file(folder_ / "metrics.jsonl", "mine");
  EXPECT_THAT(cairn({"train", "run.toml", "--set=checkpoint={}", "--set=run.experiment=bare"}),
              AllOf(Succeeds(), Logs("nothing will be saved")));
  EXPECT_EQ(column("runs/bare", "step").size(), 10);
  EXPECT_EQ(read_file(folder_ / "metrics.jsonl"), "mine");
}

TEST_F(BadInputTest, WeightsOfAnotherModelAreRefusedInAnyFormAndTheRemedyWorks) {
  const std::string export_stream = "checkpoint.export={plugin='hf_export', options={dtype='fp32'}}";
  ASSERT_THAT(train({.dir = "base", .settings = {"model.heads=2", export_stream}}), Succeeds());
  for (const std::string seed : {"base/state", "base/state/step-10", "base/export"}) {
    EXPECT_THAT(train({.settings = {"resume={mode='weights', from='" + seed + "'}"}}),
                AllOf(ExitsWith(2), Logs("Name that folder in model.from")));
    const std::string dir = "from/" + seed;
    ASSERT_THAT(train({.dir = dir, .settings = {"model={from='" + seed + "'}", "train.steps=0"}}), Succeeds());
    EXPECT_THAT(cairn({"diff", seed, dir + "/state", "--weights"}), Succeeds());
  }
}

TEST_F(BadInputTest, TokenIdsAreNotTakenForText) {
  std::string ids;
  for (const char byte : read_file(folder_ / "corpus.txt")) ids += {byte, 0};
  write_file(folder_ / "corpus.txt", ids);
  EXPECT_THAT(train({}), AllOf(ExitsWith(2), Logs("has zero bytes"), Logs("data.format")));
  EXPECT_THAT(train({.settings = {"data.format=bytes"}, .stop_after = 1}), Succeeds());
}

TEST_F(BadInputTest, AResizedModelIsToldOfItsWeightsAloneAndOfANewFolder) {
  ASSERT_THAT(train({.stop_after = 1}), Succeeds());
  EXPECT_THAT(train({.settings = {"model.hidden_size=32"}}),
              AllOf(ExitsWith(1), Logs("has the shape"), testing::Not(Logs("not tracked")), Logs("another run.dir")));
}

TEST_F(BadInputTest, LosesNothingOfAnEarlierRun) {
  ASSERT_THAT(train({.stop_after = 6}), Succeeds());
  const std::string before = metrics("run");
  for (const char* setting : {"model.hidden_size=32", "checkpoint.state.plugin=absent", "resume.from=absent"}) {
    EXPECT_THAT(train({.settings = {setting}}), testing::Not(Succeeds())) << setting;
  }
  EXPECT_EQ(metrics("run"), before);
  EXPECT_THAT(checkpoints("run/state"), testing::ElementsAre("step-4", "step-6"));
  EXPECT_THAT(cairn({"verify", "run/state/step-6"}), Succeeds());
}

}  // namespace
}  // namespace cairn::test
