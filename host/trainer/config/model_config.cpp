#include "config/model_config.h"

#include <fmt/format.h>

#include "base/url.h"
#include "config/hugging_face.h"
#include "manifest/markers.h"

namespace cairn::trainer {
namespace {

std::optional<Architecture> read_architecture(const Table& table) {
  const auto index = table.choice("architecture", {"gpt2", "llama"});
  return index ? std::optional(static_cast<Architecture>(*index)) : std::nullopt;
}

/// Llama's MLP has three matrices to GPT-2's two, so it is two thirds as wide.
int64_t default_intermediate_size(const ModelConfig& model) {
  return model.architecture == Architecture::gpt2 ? 4 * model.hidden_size : (8 * model.hidden_size / 3 + 15) / 16 * 16;
}

void check_attention(const Table& table, const ModelConfig& model) {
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
    if (table.has("rope_theta")) table.reject("rope_theta", "is for Llama only: GPT-2 learns its positions");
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
  check_attention(table, model);
  return model;
}

/// The folder decides the model's shape. The table may repeat it, but is never silently overruled.
ModelConfig read_pretrained_model(const Table& table, const std::filesystem::path& folder, Store& store) {
  // What is wrong with a URL is told by the attempt to read it.
  if (!is_url(folder) && !is_folder(store, folder) && !read_alias(store, folder)) {
    table.reject("from", fmt::format("names {}, which is not a folder. Download a model from the Hub first, with "
                                     "`hf download NAME --local-dir FOLDER`.",
                                     folder.string()));
  }
  ModelConfig model = read_config_json(folder, store);
  const auto agree = [&](const std::string& key, const auto& written, const auto& actual) {
    if (written && *written != actual) {
      table.reject(key, fmt::format("differs from the model in {}. Leave it out.", folder.string()));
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
  // A config.json may be wrong about this, and the weights then show it when they are loaded.
  model.tie_embeddings = table.flag("tie_embeddings").value_or(model.tie_embeddings);
  return model;
}

}  // namespace

ModelConfig read_model_config(const Table& table, int64_t sequence_length, Store& store) {
  table.allow({"from", "architecture", "vocab_size", "max_positions", "layers", "hidden_size", "intermediate_size",
               "heads", "kv_heads", "tie_embeddings", "rope_theta", "dropout"});
  const auto from = table.place("from");
  ModelConfig model = from ? read_pretrained_model(table, *from, store) : read_new_model(table, sequence_length);
  if (const auto dropout = table.number("dropout", 0, 1)) {
    if (*dropout == 1) table.reject("dropout", "must be less than 1");
    model.attention_dropout = *dropout;
    if (model.architecture == Architecture::gpt2) model.embedding_dropout = model.residual_dropout = *dropout;
  }
  return model;
}

}  // namespace cairn::trainer
