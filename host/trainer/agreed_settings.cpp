#include "agreed_settings.h"

#include <initializer_list>

#include "config/freeze.h"

namespace cairn::trainer {
namespace {

using Agreed = std::map<std::string, Value>;

template <typename Enum>
Value choice_name(Enum choice, std::initializer_list<const char*> names) {
  return std::data(names)[static_cast<size_t>(choice)];
}

Value count_or_unset(const std::optional<int64_t>& count) { return count ? Value(*count) : Value("not set"); }

Agreed agreed_model(const ModelConfig& model) {
  return {{"model.from", model.from.empty() ? "not set" : "set"},
          {"model.architecture", name_of(model.architecture)},
          {"model.vocab_size", model.vocab_size},
          {"model.max_positions", model.max_positions},
          {"model.layers", model.layers},
          {"model.hidden_size", model.hidden_size},
          {"model.intermediate_size", model.intermediate_size},
          {"model.heads", model.heads},
          {"model.kv_heads", model.kv_heads},
          {"model.tie_embeddings", model.tie_embeddings},
          {"model.rope_theta", model.rope_theta},
          {"model.norm_epsilon", model.norm_epsilon},
          {"model.sliding_window", model.describe_window()},
          {"model.dropout", model.attention_dropout},
          // These have no key of their own, but a config.json can set them.
          {"the model's head size", model.head_size},
          {"the model's RoPE scaling", model.rope_scaling.describe()},
          {"the model's padding token", count_or_unset(model.padding_token)},
          {"the model's embedding dropout", model.embedding_dropout},
          {"the model's residual dropout", model.residual_dropout},
          {"the model's attention bias", model.attention_bias},
          {"the model's MLP bias", model.mlp_bias}};
}

Agreed agreed_data(const DataConfig& data, const std::string& fingerprint) {
  return {{"data.path's content", fingerprint},
          {"data.format", choice_name(data.format, {"bytes", "uint16", "uint32"})},
          {"data.sequence_length", data.sequence_length},
          {"data.batch_size", data.batch_size},
          {"data.micro_batch_size", data.micro_batch_size},
          {"data.shuffle", data.shuffle}};
}

Agreed agreed_loop(const LoopConfig& train) {
  return {{"train.steps", count_or_unset(train.steps)},
          {"train.epochs", count_or_unset(train.epochs)},
          {"train.strategy", choice_name(train.strategy, {"ddp", "zero1", "zero2", "zero3"})},
          {"train.precision", choice_name(train.precision, {"fp32", "bf16"})},
          {"train.device", choice_name(train.device, {"auto", "cpu", "cuda"})},
          {"train.deterministic", train.deterministic},
          {"train.freeze", freeze_setting(train)}};
}

Agreed agreed_optimizer(const OptimizerConfig& optimizer) {
  return {{"optimizer.lr", optimizer.lr},
          {"optimizer.min_lr", optimizer.min_lr},
          {"optimizer.warmup_steps", optimizer.warmup_steps},
          {"optimizer.beta1", optimizer.beta1},
          {"optimizer.beta2", optimizer.beta2},
          {"optimizer.epsilon", optimizer.epsilon},
          {"optimizer.weight_decay", optimizer.weight_decay},
          {"optimizer.max_grad_norm", optimizer.max_grad_norm}};
}

Agreed agreed_eval(const EvalConfig& eval, const std::optional<Dataset>& held_out) {
  return {{"eval.path's content", eval.path.empty() ? "not set" : held_out.value().file.fingerprint()},
          {"eval.fraction", eval.fraction},
          {"eval.max_samples", eval.max_samples},
          {"eval.every.steps", eval.every_steps},
          {"eval.every.epochs", eval.every_epochs}};
}

}  // namespace

std::map<std::string, Value> agreed_settings(const Job& job) {
  const TrainConfig& config = job.config;
  Agreed settings{{"run.seed", config.checkpoints.seed},
                  {"--stop-after", count_or_unset(job.stop_after)},
                  {"[eval]", config.eval ? "set" : "not set"}};
  settings.merge(agreed_model(config.model));
  settings.merge(agreed_data(config.data, job.data_fingerprint));
  settings.merge(agreed_loop(config.train));
  settings.merge(agreed_optimizer(config.optimizer));
  settings.merge(agreed_eval(config.eval.value_or(EvalConfig()), job.data.held_out));
  return settings;
}

}  // namespace cairn::trainer
