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
      {{"model.sliding_window=8"}, "model.sliding_window needs model.architecture"},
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
      {R"({"model_type": "qwen3_moe"})", "unsupported architecture"},
      {R"({"model_type": "llama", "rope_scaling": {"type": "dynamic"}})", "unsupported RoPE type"},
      {R"({"model_type": "qwen2", "rope_parameters": {"rope_type": "longrope"}})", "unsupported RoPE type"},
      {R"({"model_type": "llama", "rope_scaling": "yarn"})", "must be an object"},
      {R"({"model_type": "llama", "rope_scaling": {"type": "linear"}})", "factor = null must be a number above 0"},
      {R"({"model_type": "llama", "rope_scaling": {"type": "llama3", "factor": 8}})", "low_freq_factor = null"},
      {R"({"model_type": "llama", "rope_scaling": {"type": "llama3", "factor": 8, "low_freq_factor": 4,
                                                   "high_freq_factor": 4}})",
       "must be more than low_freq_factor"},
      {R"({"model_type": "llama", "rope_theta": 1, "rope_scaling": {"type": "yarn", "factor": 2}})", "more than 1"},
      {R"({"model_type": "llama", "rope_scaling": {"partial_rotary_factor": 0.5}})", "share of rotary dimensions"},
      {R"({"model_type": "qwen3", "rope_parameters": {"full_attention": {}}})", "one RoPE for all layers"},
      {R"({"model_type": "qwen3", "is_causal": false})", "is_causal = false is an unsupported kind of attention"},
      {R"({"model_type": "qwen3", "layer_types": ["full_attention"]})", "one entry for each of the 32 layers"},
      {R"({"model_type": "qwen3", "num_hidden_layers": 1, "layer_types": ["linear_attention"]})",
       "unsupported kind of attention"},
      {R"({"model_type": "qwen2", "num_hidden_layers": 1, "layer_types": ["sliding_attention"]})",
       "needs use_sliding_window"},
      {R"({"model_type": "mistral", "layer_types": []})", "Ministral"},
      {R"({"model_type": "mistral", "sliding_window": 0})", "sliding_window = 0 must be a whole number"},
      {R"({"model_type": "mistral", "pad_token_id": 32000})", "pad_token_id = 32000 must be"},
      {R"({"model_type": "llama", "hidden_act": "relu"})", "unsupported activation"},
      {R"({"model_type": "gpt2", "activation_function": "gelu"})", "unsupported activation"},
      {R"({"model_type": "gpt2", "scale_attn_by_inverse_layer_idx": true})", "unsupported kind of attention"},
      {R"({"model_type": "llama", "quantization_config": {"bits": 4}})", "is quantized"},
      {R"({"model_type": "llama", "num_key_value_heads": 5})", "must divide num_attention_heads"},
      {R"({"model_type": "gpt2", "n_head": 0})", "n_head = 0 must be a whole number"},
      {R"({"model_type": "gpt2", "n_layer": "six"})", "n_layer = \"six\" must be a whole number"},
      {R"({"n_layer": 6})", "no config.json that has a model_type"},
      {R"({"model_type": )", "not a valid JSON object"}};
  for (const auto& [config, message] : cases) {
    EXPECT_THAT(usage_error_of([&, &config = config] { read_pretrained(config); }), HasSubstr(message));
  }
}

TEST_F(TrainConfigTest, AFileOfWeightsHasTheConfigJsonBesideItOrElseTheKeys) {
  write_file(folder_ / "weights.pt", "");
  const std::string from = "model.from=" + (folder_ / "weights.pt#model").string();
  const auto error_of = [&](const std::string& key) { return usage_error_of([&] { read({from, key}); }); };
  EXPECT_THAT(error_of("model.architecture=gpt2"), HasSubstr("set model.layers, model.heads, model.norm_epsilon, and"));
  EXPECT_THAT(error_of("model.layers=2"), HasSubstr("model.architecture, model.heads, model.norm_epsilon, model.rope"));

  const std::vector<std::string> keys{from, "model.architecture=gpt2", "model.layers=6", "model.heads=2",
                                      "model.norm_epsilon=1e-3"};
  EXPECT_EQ(read(keys).model.norm_epsilon, 1e-3);
  write_file(folder_ / "config.json", R"({"learning_rate": 0.1})");
  EXPECT_THAT(config_json(read(keys).model, "float32"), testing::Not(HasSubstr("learning_rate")));

  write_file(folder_ / "config.json", R"({"model_type": "qwen3"})");
  EXPECT_EQ(read({from}).model.architecture, Architecture::qwen3);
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

TEST_F(TrainConfigTest, RefusesWeightsWhoseWindowOrRopeOrExtraTensorsTheModelLacks) {
  const std::string alike = R"({"num_attention_heads": 4, "num_key_value_heads": 4, "rms_norm_eps": 1e-5, )";
  const auto error_of = [&](const std::string& rest) {
    read_pretrained(alike + rest);
    const std::vector<std::string> overrides{"resume.from=" + (folder_ / "base").string(), "resume.mode=weights"};
    return usage_error_of([&] { Job::load(folder_ / "run.toml", overrides, std::nullopt); });
  };
  for (const char* rest : {R"("model_type": "qwen2"})", R"("model_type": "qwen3"})", R"("model_type": "mistral"})",
                           R"("model_type": "llama", "rope_scaling": {"type": "linear", "factor": 2}})"}) {
    EXPECT_THAT(error_of(rest), HasSubstr("Name that folder in model.from"));
  }
  EXPECT_THAT(error_of(R"("model_type": "mistral", "sliding_window": null})"), HasSubstr("corpus.txt"));
}

TEST_F(TrainConfigTest, AWindowThatIsLeftOutIsNotOneThatIsNull) {
  EXPECT_EQ(read_pretrained(R"({"model_type": "mistral"})").describe_window(), "4096");
  EXPECT_EQ(read_pretrained(R"({"model_type": "mistral", "sliding_window": null})").describe_window(), "none");
  EXPECT_EQ(read_pretrained(R"({"model_type": "qwen2", "sliding_window": 8})").describe_window(), "none");
  const ModelConfig qwen = read_pretrained(R"({"model_type": "qwen2", "use_sliding_window": true})");
  EXPECT_EQ(qwen.window_of(27), 0);
  EXPECT_EQ(qwen.window_of(28), 4096);
}

TEST_F(TrainConfigTest, AnExportsConfigHasTheRopeInEachSpellingByItself) {
  for (
      const char* rope :
      {R"("rope_parameters": {"rope_type": "linear", "factor": 2, "rope_theta": 500})",
       R"("rope_theta": 500, "rope_scaling": {"type": "yarn", "factor": 4, "beta_fast": 8, "truncate": false})",
       R"("rope_theta": 500, "original_max_position_embeddings": 64, "rope_scaling": {"type": "yarn", "factor": null})",
       R"("rope_parameters": {"rope_type": "llama3", "rope_theta": 500, "factor": 8, "low_freq_factor": 1,
                               "high_freq_factor": 4})"}) {
    const ModelConfig model = read_pretrained(std::string(R"({"model_type": "qwen3", )") + rope + "}");
    ASSERT_NE(model.rope_scaling.describe(), "none");
    const json exported = json::parse(config_json(model, "float32"));
    EXPECT_TRUE(exported["rope_scaling"]["factor"].is_number_float());
    for (const char* unread : {"rope_parameters", "rope_scaling"}) {
      json config = exported;
      config.erase(unread);
      config.erase("original_max_position_embeddings");
      const ModelConfig again = read_pretrained(config.dump());
      EXPECT_EQ(again.rope_scaling.describe(), model.rope_scaling.describe());
      EXPECT_EQ(again.rope_theta, 500);
    }
  }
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
