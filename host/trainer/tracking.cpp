#include "tracking.h"

#include "config/byte_tokenizer.h"
#include "config/freeze.h"
#include "config/hugging_face.h"

namespace cairn::trainer {
namespace {

void attach_model_files(Checkpointer& checkpoints, const TrainConfig& config) {
  const char* dtype = config.train.precision == Precision::bf16 ? "bfloat16" : "float32";
  checkpoints.attach(kModelName, "config.json", config_json(config.model, dtype));
  // A model from a folder keeps that folder's tokenizer, which comes along with its weights.
  if (!config.model.from.empty() || config.data.format != TokenFormat::bytes) return;
  for (const auto& [name, contents] : byte_tokenizer_files(config.model.max_positions)) {
    checkpoints.attach(kModelName, name, contents);
  }
}

}  // namespace

void track_training(Checkpointer& checkpoints, const Job& job, Model& model, AdamW& optimizer, SampleOrder& order,
                    bool on_gpus) {
  const TrainConfig& config = job.config;
  const Dataset& data = job.data.training;
  checkpoints.track(kModelName, model, optimizer);
  attach_model_files(checkpoints, config);
  checkpoints.track("data", [&](State& state) {
    // A checkpoint from another program has no position in this data.
    if (!state.is_missing("sample")) {
      state.value("epoch", order.position().epoch);
      state.value("sample", order.position().sample);
    }
    state.setting("contents", job.data_fingerprint);
    state.setting("samples", data.size);
    state.setting("sequence_length", config.data.sequence_length);
    state.setting("batch_size", config.data.batch_size);
    state.setting("shuffle", config.data.shuffle);
    state.setting("seed", config.checkpoints.seed);
  });
  // These are not state, but a run that changes them no longer ends where it would have.
  checkpoints.track("train", [&, on_gpus](State& state) {
    state.setting("steps", config.train.steps.value_or(0));
    state.setting("epochs", config.train.epochs.value_or(0));
    state.setting("device", std::string(on_gpus ? "cuda" : "cpu"));
    state.setting("freeze", freeze_setting(config.train));
    state.setting("dropout", config.model.attention_dropout);
    // These change what the model computes, and no tensor's shape.
    state.setting("heads", config.model.heads);
    state.setting("rope_theta", config.model.rope_theta);
    state.setting("rope_scaling", config.model.rope_scaling.describe());
    state.setting("sliding_window", config.model.describe_window());
    state.setting("padding_token", config.model.padding_token.value_or(-1));
    state.setting("norm_epsilon", config.model.norm_epsilon);
    state.setting("micro_batch_size", config.data.micro_batch_size);
  });
}

}  // namespace cairn::trainer
