#include "config/model_config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "base/url.h"
#include "config/hugging_face.h"
#include "store/source_path.h"

namespace cairn::trainer {
namespace {

std::optional<Architecture> read_architecture(const Table& table) {
  const auto index = table.choice("architecture", kArchitectureNames);
  return index ? std::optional(static_cast<Architecture>(*index)) : std::nullopt;
}

/// Llama's MLP has three matrices to GPT-2's two, so it is two thirds as wide.
int64_t default_intermediate_size(const ModelConfig& model) {
  return model.architecture == Architecture::gpt2 ? 4 * model.hidden_size : (8 * model.hidden_size / 3 + 15) / 16 * 16;
}

void check_attention(const Table& table, const ModelConfig& model) {
  if (model.sliding_window > 0 && model.architecture != Architecture::mistral && !is_qwen(model.architecture)) {
    table.reject("sliding_window", R"(needs model.architecture = "mistral", "qwen2" or "qwen3")");
  }
  if (model.hidden_size % model.heads != 0) {
    table.reject("heads", fmt::format("({}) must divide model.hidden_size ({})", model.heads, model.hidden_size));
  }
  if (model.heads % model.kv_heads != 0) {
    table.reject("kv_heads", fmt::format("({}) must divide model.heads ({})", model.kv_heads, model.heads));
  }
  if (model.architecture == Architecture::gpt2) {
    if (model.kv_heads != model.heads) {
      table.reject("kv_heads", fmt::format("must equal model.heads ({}) or be left out: GPT-2 has no grouped-query "
                                           "attention",
                                           model.heads));
    }
    if (table.has("rope_theta")) table.reject("rope_theta", "is not for GPT-2, which learns its positions");
  } else if (model.head_size % 2 != 0) {
    table.reject("heads", fmt::format("({}) gives heads of size {}, but rotary positions need an even size",
                                      model.heads, model.head_size));
  }
}

ModelConfig read_new_model(const Table& table, int64_t sequence_length) {
  const auto size = [&](const std::string& key, int64_t fallback) {
    return table.integer(key, 1, kLargestDimension).value_or(fallback);
  };
  ModelConfig model;
  model.architecture = read_architecture(table).value_or(model.architecture);
  model.vocab_size = size("vocab_size", kByteVocabulary);
  model.max_positions = size("max_positions", sequence_length);
  model.layers = size("layers", 4);
  model.hidden_size = size("hidden_size", 128);
  model.intermediate_size = size("intermediate_size", default_intermediate_size(model));
  model.heads = size("heads", 4);
  model.kv_heads = size("kv_heads", model.heads);
  model.head_size = model.hidden_size / model.heads;
  model.tie_embeddings = table.flag("tie_embeddings").value_or(model.tie_embeddings);
  model.rope_theta = table.number("rope_theta", 1).value_or(model.rope_theta);
  model.norm_epsilon = table.number("norm_epsilon", 0).value_or(model.norm_epsilon);
  model.sliding_window = table.integer("sliding_window", 0, kLargestDimension).value_or(0);
  check_attention(table, model);
  return model;
}

/// For weights that come with no config.json.
ModelConfig read_described_model(const Table& table, const std::filesystem::path& source, int64_t sequence_length) {
  // With a wrong default for one of these, the weights might still load, and would compute something else.
  std::vector<std::string> missing;
  for (const std::string key : {"architecture", "layers", "heads", "norm_epsilon", "rope_theta"}) {
    const bool applies = key != "rope_theta" || read_architecture(table) != Architecture::gpt2;
    if (applies && !table.has(key)) missing.push_back("model." + key);
  }
  if (!missing.empty()) {
    table.reject("from", fmt::format("names {}, which comes with no config.json that has a model_type. Put the model's "
                                     "config.json beside the weights, or describe the model: set {}, and each size "
                                     "that is not the default.",
                                     source.string(), join(missing)));
  }
  ModelConfig model = read_new_model(table, sequence_length);
  model.from = source;
  return model;
}

/// A config.json decides the model's shape. The table may repeat it, but is never silently overruled.
ModelConfig read_pretrained_model(const Table& table, const std::filesystem::path& source, int64_t sequence_length,
                                  Store& store) {
  // What is wrong with a URL is told by the attempt to read it.
  if (!is_url(source) && !find_source(store, source)) {
    table.reject("from", fmt::format("names {}, which is not a folder or a file. Download a model from the Hub first, "
                                     "with `hf download NAME --local-dir FOLDER`.",
                                     source.string()));
  }
  if (!has_model_config(source, store)) return read_described_model(table, source, sequence_length);
  ModelConfig model = read_config_json(source, store);
  const auto agree = [&](const std::string& key, const auto& written, const auto& actual) {
    if (written && *written != actual) {
      table.reject(key, fmt::format("differs from the model in {}. Leave it out.", source.string()));
    }
  };
  agree("architecture", read_architecture(table), model.architecture);
  agree("vocab_size", table.integer("vocab_size"), model.vocab_size);
  agree("max_positions", table.integer("max_positions"), model.max_positions);
  agree("layers", table.integer("layers"), model.layers);
  agree("hidden_size", table.integer("hidden_size"), model.hidden_size);
  agree("intermediate_size", table.integer("intermediate_size"), model.intermediate_size);
  agree("heads", table.integer("heads"), model.heads);
  agree("kv_heads", table.integer("kv_heads"), model.kv_heads);
  agree("rope_theta", table.number("rope_theta"), model.rope_theta);
  agree("norm_epsilon", table.number("norm_epsilon"), model.norm_epsilon);
  agree("sliding_window", table.integer("sliding_window"), model.sliding_window);
  // A config.json may be wrong about this, and the weights then show it when they are loaded.
  model.tie_embeddings = table.flag("tie_embeddings").value_or(model.tie_embeddings);
  return model;
}

}  // namespace

std::string ModelConfig::describe_window() const {
  if (sliding_window == 0) return "none";
  if (unwindowed_layers.empty()) return fmt::to_string(sliding_window);
  return fmt::format("{} (not in layers {})", sliding_window, fmt::join(unwindowed_layers, ", "));
}

ModelConfig read_model_config(const Table& table, int64_t sequence_length, Store& store) {
  table.allow({"from", "architecture", "vocab_size", "max_positions", "layers", "hidden_size", "intermediate_size",
               "heads", "kv_heads", "tie_embeddings", "rope_theta", "norm_epsilon", "sliding_window", "dropout"});
  const auto from = table.place("from");
  ModelConfig model =
      from ? read_pretrained_model(table, *from, sequence_length, store) : read_new_model(table, sequence_length);
  if (const auto dropout = table.number("dropout", 0, 1)) {
    if (*dropout == 1) table.reject("dropout", "must be less than 1");
    model.attention_dropout = *dropout;
    if (model.architecture == Architecture::gpt2) model.embedding_dropout = model.residual_dropout = *dropout;
  }
  return model;
}

}  // namespace cairn::trainer
