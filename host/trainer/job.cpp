#include "job.h"

#include <algorithm>

#include "agreed_settings.h"
#include "base/fail.h"
#include "config/check_config.h"
#include "config/config_json.h"
#include "config/hugging_face.h"
#include "plugin/routing_store.h"

namespace cairn::trainer {

namespace {

/// Bytes are valid ids in any larger vocabulary, so nothing else would show the mistake.
void refuse_text_for_a_tokenizers_model(const TrainConfig& config, const Table& data) {
  if (config.model.from.empty() || config.model.vocab_size <= kByteVocabulary || data.has("format")) return;
  data.reject("path",
              "would be read as bytes, but the model from model.from has a tokenizer. Give its token ids with "
              R"(data.format = "uint16" or "uint32", or set data.format = "bytes" if you mean it.)");
}

/// Token ids are valid bytes too, but unlike text they have zeros.
void refuse_ids_as_text(const TokenFile& file, const Table& data) {
  if (data.has("format")) return;
  std::vector<int64_t> first(std::min<int64_t>(file.size(), 4096));
  file.read(0, first);
  if (std::ranges::count(first, 0) == 0) return;
  data.reject("path", R"(has zero bytes, so it is no text. For token ids, set data.format = "uint16" or "uint32", )"
                      R"(or set data.format = "bytes" if you mean it.)");
}

/// The checkpoint that a run started from may be gone or damaged at a restart. The resume decides if that matters.
bool has_config_json(Store& store, const std::filesystem::path& origin) {
  try {
    return exists(store, ConfigJson::file_of(store, origin));
  } catch (const Error&) {
    return false;
  }
}

/// These change no tensor's shape, so the weights would load and then compute something else.
void refuse_weights_of_another_model(const TrainConfig& config, const Table& resume) {
  const std::filesystem::path folder = config.checkpoints.resume.from;
  const PluginPath plugins(config.checkpoints.plugin_dirs);
  RoutingStore store(plugins);
  if (!has_config_json(store, folder) || !has_model_config(folder, store)) return;
  const auto traits = [](const ModelConfig& model) {
    // A Qwen has all of a Llama's tensors, and a load of weights would pass over the others.
    return std::tuple(model.heads, model.rope_theta, model.rope_scaling.describe(), model.describe_window(),
                      model.norm_epsilon, is_qwen(model.architecture) ? name_of(model.architecture) : "");
  };
  if (traits(read_config_json(folder, store)) == traits(config.model)) return;
  resume.reject(
      "from",
      "names a model whose attention, RoPE or norms differ from [model]. Name that folder in model.from instead.");
}

}  // namespace

Job Job::load(const std::filesystem::path& config_file, const std::vector<std::string>& overrides,
              std::optional<int64_t> stop_after) {
  const Table root = Table::load(config_file, overrides);
  TrainConfig config = read_train_config(root);
  config.checkpoints = checked(config.checkpoints);
  refuse_text_for_a_tokenizers_model(config, root.table("data"));
  if (config.checkpoints.resume.mode == LoadMode::weights) {
    refuse_weights_of_another_model(config, root.table("resume"));
  }
  Datasets data = open_datasets(config, root);
  refuse_ids_as_text(data.training.file, root.table("data"));
  Job job{.config = std::move(config), .data = std::move(data), .stop_after = stop_after};
  job.data_fingerprint = job.data.training.file.fingerprint();
  job.config.checkpoints.must_agree = agreed_settings(job);
  return job;
}

void Job::check_world_size(int world_size) const {
  if (world_size <= config.data.batch_size) return;
  fail(Kind::usage, "{} ranks cannot share a batch of {}. Raise data.batch_size, or use fewer ranks.", world_size,
       config.data.batch_size);
}

}  // namespace cairn::trainer
