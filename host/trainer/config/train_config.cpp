#include "config/train_config.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "config/check_config.h"
#include "config/read_config.h"
#include "plugin/routing_store.h"

namespace cairn::trainer {
namespace {

DataConfig read_data(const Table& table) {
  table.allow({"path", "format", "sequence_length", "batch_size", "micro_batch_size", "shuffle", "log_samples"});
  if (!table.has("path")) table.reject("path", "is missing. Name the file to train on.");
  DataConfig data;
  data.path = *table.path("path");
  data.format = static_cast<TokenFormat>(table.choice("format", {"bytes", "uint16", "uint32"}).value_or(0));
  data.sequence_length = table.integer("sequence_length", 1, kLargestDimension).value_or(data.sequence_length);
  data.batch_size = table.integer("batch_size", 1, kLargestDimension).value_or(data.batch_size);
  data.micro_batch_size = table.integer("micro_batch_size", 1, kLargestDimension).value_or(data.batch_size);
  data.shuffle = table.flag("shuffle").value_or(data.shuffle);
  data.log_samples = table.flag("log_samples").value_or(data.log_samples);
  return data;
}

LoopConfig read_loop(const Table& table) {
  table.allow(
      {"steps", "epochs", "strategy", "precision", "device", "deterministic", "threads", "log_every", "freeze"});
  LoopConfig loop;
  loop.steps = table.integer("steps", 0);
  loop.epochs = table.integer("epochs", 0, kLargestDimension);
  if (!loop.steps && !loop.epochs) loop.epochs = 1;
  loop.strategy = static_cast<Strategy>(table.choice("strategy", {"ddp", "zero1", "zero2", "zero3"}).value_or(0));
  // PyTorch's names, "float32" and "bfloat16", are accepted too.
  const size_t precision = table.choice("precision", {"fp32", "bf16", "float32", "bfloat16"}).value_or(0);
  loop.precision = static_cast<Precision>(precision % 2);
  if (table.text("device").value_or("").starts_with("cuda:")) {
    table.reject("device", R"(names one GPU, but each rank takes its own. Use "cuda", and CUDA_VISIBLE_DEVICES.)");
  }
  loop.device = static_cast<DeviceChoice>(table.choice("device", {"auto", "cpu", "cuda"}).value_or(0));
  loop.deterministic = table.flag("deterministic").value_or(loop.deterministic);
  loop.threads = table.integer("threads", 1, 1024);
  loop.log_every = table.integer("log_every", 1).value_or(loop.log_every);
  loop.freeze = table.texts("freeze");
  return loop;
}

OptimizerConfig read_optimizer(const Table& table) {
  table.allow({"lr", "min_lr", "warmup_steps", "beta1", "beta2", "epsilon", "weight_decay", "max_grad_norm"});
  const auto beta = [&](const std::string& key, double fallback) {
    const double value = table.number(key, 0, 1).value_or(fallback);
    if (value == 1) table.reject(key, "must be less than 1");
    return value;
  };
  OptimizerConfig optimizer;
  optimizer.lr = table.number("lr", 0).value_or(optimizer.lr);
  optimizer.min_lr = table.number("min_lr", 0, optimizer.lr).value_or(optimizer.lr / 10);
  optimizer.warmup_steps = table.integer("warmup_steps", 0).value_or(optimizer.warmup_steps);
  optimizer.beta1 = beta("beta1", optimizer.beta1);
  optimizer.beta2 = beta("beta2", optimizer.beta2);
  optimizer.epsilon = table.number("epsilon", 0).value_or(optimizer.epsilon);
  if (optimizer.epsilon == 0) table.reject("epsilon", "must be more than 0");
  optimizer.weight_decay = table.number("weight_decay", 0).value_or(optimizer.weight_decay);
  optimizer.max_grad_norm = table.number("max_grad_norm", 0).value_or(optimizer.max_grad_norm);
  return optimizer;
}

EvalConfig read_eval(const Table& table) {
  table.allow({"path", "fraction", "max_samples", "every"});
  if (table.has("path") && table.has("fraction")) table.reject("fraction", "and eval.path exclude each other");
  EvalConfig eval;
  eval.path = table.path("path").value_or("");
  if (eval.path.empty()) eval.fraction = table.number("fraction", 0, 1).value_or(0.05);
  eval.max_samples = table.integer("max_samples", 1).value_or(eval.max_samples);
  const Table every = table.table("every");
  every.allow({"steps", "epochs"});
  eval.every_steps = every.integer("steps", 0).value_or(0);
  eval.every_epochs = every.integer("epochs", 0).value_or(table.has("every") ? 0 : 1);
  return eval;
}

/// The library takes any metric and any counter, since it cannot know what a loop will report.
void check_stream(const TrainConfig& config, const Stream& stream, const Table& table) {
  if (stream.every.episodes > 0) {
    table.table("every").reject("episodes", "would never be due: the trainer has steps and epochs, but no episodes");
  }
  const std::vector<std::string> metrics{"loss", "eval_loss", "grad_norm", "lr"};
  const std::string& metric = stream.keep.metric;
  if (!metric.empty() && std::ranges::count(metrics, metric) == 0) {
    table.table("keep").reject("metric", "is none that the trainer measures. " + suggestion(metric, metrics));
  }
  if (metric == "eval_loss" && !config.eval) {
    table.table("keep").reject("metric", "is measured only with an [eval] table. Add one, or rank by \"loss\".");
  }
}

}  // namespace

TrainConfig read_train_config(const Table& root) {
  std::vector<std::string> tables = kConfigTables;
  tables.insert(tables.end(), {"model", "data", "train", "optimizer", "eval"});
  root.allow(tables);

  TrainConfig config;
  config.checkpoints = read_config(root, SaveMode::overlap);
  config.checkpoints.handle_signals = root.table("run").flag("handle_signals").value_or(true);
  // Even with no stream, there are the metrics to write.
  if (config.checkpoints.dir.empty()) config.checkpoints.dir = default_run_dir(config.checkpoints);
  config.data = read_data(root.table("data"));
  const PluginPath plugins(config.checkpoints.plugin_dirs);
  RoutingStore store(plugins);
  config.model = read_model_config(root.table("model"), config.data.sequence_length, store);
  config.train = read_loop(root.table("train"));
  config.optimizer = read_optimizer(root.table("optimizer"));
  if (root.has("eval")) config.eval = read_eval(root.table("eval"));
  for (const Stream& stream : config.checkpoints.streams) {
    check_stream(config, stream, root.table("checkpoint").table(stream.id));
  }

  if (config.data.sequence_length > config.model.max_positions) {
    root.table("data").reject("sequence_length", fmt::format("({}) is more than the model's {} positions",
                                                             config.data.sequence_length, config.model.max_positions));
  }
  return config;
}

}  // namespace cairn::trainer
