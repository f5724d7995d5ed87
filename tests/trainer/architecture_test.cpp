// Whole runs of Llama's variations, in this process. tests/interop compares what they compute with transformers.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/log.h"
#include "job.h"
#include "support/files.h"
#include "trainer.h"

namespace cairn::trainer {
namespace {

using testing::HasSubstr;

class ArchitectureTest : public testing::Test {
 protected:
  ArchitectureTest() {
    test::write_file(folder_ / "corpus.txt", "Stone upon stone marks the way over the hill, and down to the sea.");
    test::write_file(folder_ / "run.toml", fmt::format(R"(
        run.handle_signals = false
        model = {{ layers = 2, hidden_size = 16, heads = 4, kv_heads = 2, sliding_window = 3, dropout = 0.1 }}
        data = {{ path = '{}', sequence_length = 8, batch_size = 3 }}
        train = {{ steps = 4, device = 'cpu' }}
        checkpoint.state.plugin = 'zero_sharded'
        checkpoint.export = {{ plugin = 'hf_export', options = {{ dtype = 'fp32', compression = 'none' }} }})",
                                                       (folder_ / "corpus.txt").string()));
    log::set_sink([this](log::Level level, const std::string& message) {
      if (level >= log::Level::warning) warnings_ += message;
    });
  }
  ~ArchitectureTest() override { log::set_sink({}); }

  void train(const std::string& run, std::vector<std::string> settings, std::optional<int64_t> stop_after = {}) {
    settings.push_back("run.dir=" + (folder_ / run).string());
    ASSERT_EQ(train_rank(Job::load(folder_ / "run.toml", settings, stop_after), {}), 0);
  }

  std::string final_weights(const std::string& run) {
    return test::read_file(folder_ / run / "export/step-4/model.safetensors");
  }

  test::TemporaryFolder folder_;
  std::string warnings_;
};

TEST_F(ArchitectureTest, EachResumesExactlyUnderEveryStrategy) {
  for (const std::string architecture : {"mistral", "qwen2", "qwen3"}) {
    for (const std::string strategy : {"ddp", "zero1", "zero2", "zero3"}) {
      const std::vector<std::string> settings{"model.architecture=" + architecture, "train.strategy=" + strategy};
      const std::string run = architecture + strategy;
      train(run + "-whole", settings);
      train(run, settings, 2);
      train(run, settings);
      EXPECT_TRUE(final_weights(run) == final_weights(run + "-whole")) << run;
    }
  }
  EXPECT_EQ(warnings_, "");
}

TEST_F(ArchitectureTest, AResumeNamesAWindowOrRopeThatHasChanged) {
  train("base", {"model.architecture=mistral"});
  const std::filesystem::path base = folder_ / "base/export/step-4";
  std::filesystem::remove(base / "cairn.json");
  const std::vector<std::string> from_base{"model={from='" + base.string() + "'}"};
  train("run", from_base, 2);

  std::string config = test::read_file(base / "config.json");
  config.insert(config.rfind('}'), R"(, "sliding_window": 5, "rope_scaling": {"type": "linear", "factor": 2})");
  test::write_file(base / "config.json", config);
  train("run", from_base);
  EXPECT_THAT(warnings_, HasSubstr("sliding_window has changed from 3 to 5"));
  EXPECT_THAT(warnings_, HasSubstr("rope_scaling has changed from none to linear by 2"));
}

}  // namespace
}  // namespace cairn::trainer
