#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "config/hugging_face.h"
#include "config/train_config.h"
#include "job.h"
#include "support/errors.h"
#include "support/files.h"

namespace cairn::trainer {
namespace {

using nlohmann::json;
using test::usage_error_of;
using test::write_file;
using testing::HasSubstr;

class TrainConfigTest : public testing::Test {
 protected:
  TrainConfig read(const std::vector<std::string>& overrides = {}) {
    write_file(folder_ / "run.toml", "[data]\npath = 'corpus.txt'\n");
    return read_train_config(Table::load(folder_ / "run.toml", overrides));
  }

  ModelConfig read_pretrained(const std::string& config_json, std::vector<std::string> overrides = {}) {
    write_file(folder_ / "base/config.json", config_json);
    overrides.push_back("model.from=" + (folder_ / "base").string());
    return read(overrides).model;
  }

  test::TemporaryFolder folder_;
};

TEST_F(TrainConfigTest, NeedsNothingButTheData) {
  const TrainConfig config = read();
  EXPECT_EQ(config.train.epochs, 1);
  EXPECT_EQ(config.model.vocab_size, 256);
  EXPECT_EQ(config.model.max_positions, config.data.sequence_length);
  EXPECT_FALSE(config.eval.has_value());
}

TEST_F(TrainConfigTest, OverlapsSavesAndHandlesSignalsUnlessToldOtherwise) {
  const Config config = read({"checkpoint.a.plugin=ddp_full"}).checkpoints;
  EXPECT_EQ(config.streams.at(0).mode, SaveMode::overlap);
  EXPECT_TRUE(config.handle_signals);
  EXPECT_FALSE(read({"run.handle_signals=false"}).checkpoints.handle_signals);
}

TEST_F(TrainConfigTest, TakesValuesAsPeopleTypeThem) {
  EXPECT_EQ(read({"train.precision=BF16"}).train.precision, Precision::bf16);
  EXPECT_EQ(read({"train.precision=bfloat16"}).train.precision, Precision::bf16);
  EXPECT_EQ(read({"train.precision=float32"}).train.precision, Precision::fp32);
  EXPECT_EQ(read({"train.steps=1e3"}).train.steps, 1000);
  EXPECT_EQ(read({"optimizer.lr=1"}).optimizer.lr, 1.0);
}

TEST_F(TrainConfigTest, NamesTheKeyThatIsWrong) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"optimiser.lr=1"}, "Did you mean 'optimizer'?"},
      {{"eval.every.step=1"}, "Did you mean 'steps'?"},
      {{"train.strategy=zero4"}, "train.strategy cannot be"},
      {{"train.device=cuda:0"}, "CUDA_VISIBLE_DEVICES"},
      {{"model.heads=3"}, "model.heads (3) must divide model.hidden_size (128)"},
      {{"model.kv_heads=3"}, "model.kv_heads (3) must divide model.heads (4)"},
      {{"model.hidden_size=12"}, "rotary positions need an even size"},
      {{"model.architecture=gpt2", "model.kv_heads=2"}, "GPT-2 has no grouped-query attention"},
      {{"model.dropout=1"}, "model.dropout must be less than 1"},
      {{"model.max_positions=32"}, "data.sequence_length (64) is more than the model's 32 positions"},
      {{"model.from=someone/model"}, "someone/model, which is not a folder"},
      {{"optimizer.beta2=1"}, "optimizer.beta2 must be less than 1"},
      {{"optimizer.min_lr=0.5"}, "optimizer.min_lr must be from 0 to 0.001"},
      {{"eval.path=a", "eval.fraction=0.1"}, "exclude each other"},
      {{"data={}"}, "data.path is missing"}};
  for (const auto& [overrides, message] : cases) {
    EXPECT_THAT(usage_error_of([&, &overrides = overrides] { read(overrides); }), HasSubstr(message));
  }
}

TEST_F(TrainConfigTest, ReadsBothSpellingsOfRope) {
  EXPECT_EQ(read_pretrained(R"({"model_type": "llama", "rope_theta": 500, "rope_scaling": null})").rope_theta, 500);
  EXPECT_EQ(read_pretrained(R"({"model_type": "llama", "rope_parameters": {"rope_theta": 7e2}})").rope_theta, 700);
}

TEST_F(TrainConfigTest, ReadsAConfigJsonWithAByteOrderMarkAndNulls) {
  const ModelConfig model = read_pretrained("\xEF\xBB\xBF{\"model_type\": \"gpt2\",\r\n\"n_inner\": null}\r\n");
  EXPECT_EQ(model.architecture, Architecture::gpt2);
  EXPECT_EQ(model.intermediate_size, 4 * 768);
}

TEST_F(TrainConfigTest, RefusesAModelThatItWouldComputeWrongly) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"model_type": "bert"})", "\"bert\" is an unsupported architecture"},
      {R"({"model_type": "llama", "rope_scaling": {"type": "linear"}})", "unsupported RoPE type"},
      {R"({"model_type": "llama", "rope_parameters": {"rope_type": "yarn"}})", "unsupported RoPE type"},
      {R"({"model_type": "llama", "hidden_act": "relu"})", "unsupported activation"},
      {R"({"model_type": "gpt2", "activation_function": "gelu"})", "unsupported activation"},
      {R"({"model_type": "gpt2", "scale_attn_by_inverse_layer_idx": true})", "unsupported kind of attention"},
      {R"({"model_type": "llama", "quantization_config": {"bits": 4}})", "is quantized"},
      {R"({"model_type": "llama", "num_key_value_heads": 5})", "must divide num_attention_heads"},
      {R"({"model_type": "gpt2", "n_head": 0})", "n_head = 0 must be a whole number"},
      {R"({"model_type": "gpt2", "n_layer": "six"})", "n_layer = \"six\" must be a whole number"},
      {R"({"n_layer": 6})", "does not say which architecture"},
      {R"({"model_type": )", "not a valid JSON object"}};
  for (const auto& [config, message] : cases) {
    EXPECT_THAT(usage_error_of([&, &config = config] { read_pretrained(config); }), HasSubstr(message));
  }
}

TEST_F(TrainConfigTest, MayRepeatButNotContradictAPretrainedModel) {
  const std::string config = R"({"model_type": "gpt2", "n_layer": 6})";
  EXPECT_EQ(read_pretrained(config, {"model.layers=6", "model.dropout=0"}).residual_dropout, 0);
  EXPECT_THAT(usage_error_of([&] { read_pretrained(config, {"model.layers=4"}); }), HasSubstr("model.layers differs"));
}

TEST_F(TrainConfigTest, RefusesPretrainedWeightsThatWouldSilentlyComputeSomethingElse) {
  read_pretrained(R"({"model_type": "llama", "rope_theta": 500})");
  const std::string base = folder_ / "base";
  const auto error_of = [&](const std::vector<std::string>& overrides) {
    return usage_error_of([&] { Job::load(folder_ / "run.toml", overrides, std::nullopt); });
  };
  EXPECT_THAT(error_of({"model.from=" + base}), HasSubstr("would be read as bytes"));
  EXPECT_THAT(error_of({"resume.from=" + base, "resume.mode=weights"}), HasSubstr("Name that folder in model.from"));
}

TEST_F(TrainConfigTest, AnExportsConfigKeepsTheBaseModelsUnknownKeys) {
  const ModelConfig model = read_pretrained(R"({"model_type": "llama", "rope_theta": 500, "house_style": [1, 2]})");
  const json config = json::parse(config_json(model, "bfloat16"));
  EXPECT_EQ(config["house_style"].dump(), "[1,2]");
  EXPECT_EQ(config["rope_theta"].dump(), "500.0");
  EXPECT_EQ(config["rope_parameters"]["rope_theta"].dump(), "500.0");
  EXPECT_EQ(config["dtype"], "bfloat16");
  EXPECT_EQ(config["torch_dtype"], "bfloat16");
}

}  // namespace
}  // namespace cairn::trainer
