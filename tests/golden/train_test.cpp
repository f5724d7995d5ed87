// `cairn train` goes on with the first release's runs, from their own configs.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "end_to_end/process.h"
#include "golden/golden.h"

namespace cairn::test {
namespace {

struct Stopped {
  std::string run;
  std::string stream;
  int ranks = 1;

  friend void PrintTo(const Stopped& stopped, std::ostream* out) { *out << stopped.stream; }
};

class GoldenTraining : public testing::TestWithParam<Stopped> {
 protected:
  void train(Command arguments) const {
    arguments.insert(arguments.begin(), {"train", GetParam().run + ".toml"});
    const Outcome outcome = run(cairn_command(arguments), golden_.path());
    ASSERT_EQ(outcome.status, 0) << outcome;
  }

  Golden golden_;
};
INSTANTIATE_TEST_SUITE_P(Resumable, GoldenTraining,
                         testing::Values(Stopped{"gpt2", "ddp_full"}, Stopped{"llama", "zero_sharded", 2}));

TEST_P(GoldenTraining, RestoresEveryBitOfTheWeightsAndTheOptimizer) {
  const std::string name = GetParam().stream + "/step-12";
  const std::string checkpoint = GetParam().run + "/" + name;
  train({"--set=run.dir=again", "--set=resume.from=" + checkpoint, "--stop-after=12"});
  EXPECT_EQ(digests_in(golden_ / "again" / name), golden_.expected(checkpoint));
}

TEST_P(GoldenTraining, TakesTheStepsThatCameNext) {
  const std::string& name = GetParam().run;
  train({"--nproc=" + std::to_string(GetParam().ranks)});
  const std::vector<std::string> lines = split(read_file(golden_ / name / "metrics.jsonl"), '\n');
  const auto next = nlohmann::json::parse(read_file(golden_ / (name + ".next.json")));
  ASSERT_EQ(next.size(), 2U);
  for (const auto& then : next) {
    const auto now = nlohmann::json::parse(lines.at(then["step"].get<size_t>() - 1));
    EXPECT_EQ(now["step"], then["step"]);
    EXPECT_EQ(now["samples"], then["samples"]);
    EXPECT_NEAR(now["lr"], then["lr"], 1e-9);
    // Kernels round differently from one CPU to the next. An untrained model's loss is higher by about 2.
    EXPECT_NEAR(now["loss"], then["loss"], 0.1);
  }
  // A run that had started over would have trained the same, but would have set these lines aside.
  EXPECT_FALSE(exists(golden_ / name / "metrics.dropped.jsonl"));
}

}  // namespace
}  // namespace cairn::test
