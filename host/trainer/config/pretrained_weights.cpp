#include "config/pretrained_weights.h"

#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/quantized.hpp"
#include "checkpoint/checkpoint.h"
#include "plugin/routing_store.h"
#include "repository/resolve.h"
#include "state/lookup.h"

namespace cairn::trainer {
namespace {

Catalog stored_tensors(const TrainConfig& config) {
  PluginPath plugins(config.checkpoints.plugin_dirs);
  RoutingStore store(plugins);
  return Checkpoint(store, plugins, resolve_checkpoint(store, config.model.from)).catalog();
}

/// For quantized weights that no config.json has declared.
void refuse_quantized_weights(const TrainConfig& config, const Catalog& stored) {
  for (const TensorInfo& tensor : stored.entries()) {
    if (!is_model_state(tensor.role) || !looks_quantized(tensor.name, tensor.dtype)) continue;
    fail(Kind::usage,
         "the model in {} is quantized ({} is {}), and cannot be trained. Start from its unquantized original.",
         config.model.from.string(), tensor.title(), dtype_name(tensor.dtype));
  }
}

/// Whether the head and the embedding are stored as two tensors.
bool stores_its_own_head(const TrainConfig& config, const Catalog& stored) {
  const Lookup lookup(stored, {kModelName});
  const bool is_gpt2 = config.model.architecture == Architecture::gpt2;
  const auto embedding = lookup.find(kModelName, is_gpt2 ? "transformer.wte.weight" : "model.embed_tokens.weight");
  const auto head = lookup.find(kModelName, "lm_head.weight");
  return head && embedding && head != embedding;
}

/// With no config.json, only these show that [model] has too few layers, or an architecture with fewer parameters.
void refuse_unloaded_weights(const TrainConfig& config, const Catalog& stored, std::vector<std::string> parameters) {
  const Lookup lookup(stored, {kModelName});
  // A stored copy of a tied head has been compared with the embedding.
  parameters.emplace_back("lm_head.weight");
  std::set<std::optional<size_t>> loaded;
  for (const std::string& name : parameters) loaded.insert(lookup.find(kModelName, name));
  std::vector<std::string> unloaded;
  for (size_t tensor = 0; tensor < stored.size(); ++tensor) {
    const TensorInfo& info = stored[tensor];
    if (!is_model_state(info.role) || info.model != lookup.stored_model(kModelName)) continue;
    // Old files also have RoPE's frequencies, and GPT-2's causal mask, which is called attn.bias.
    const bool is_learned =
        info.name.ends_with(".weight") || (info.name.ends_with(".bias") && !info.name.ends_with(".attn.bias"));
    if (is_learned && !loaded.contains(stored.untied(tensor))) unloaded.push_back(info.name);
  }
  if (unloaded.empty()) return;
  fail(Kind::mismatch,
       "{} has weights that the model in [model] lacks: {}. Check model.architecture and model.layers, or put the "
       "model's config.json beside the weights. To train without them, set resume.partial = true.",
       config.model.from.string(), join_some(unloaded));
}

}  // namespace

void load_pretrained_weights(const TrainConfig& config, const std::vector<std::string>& parameters,
                             const std::function<void()>& load) {
  // A partial load would not fail, and would leave the quantized layers random.
  if (config.checkpoints.resume.partial) refuse_quantized_weights(config, stored_tensors(config));
  try {
    load();
  } catch (const Error& error) {
    if (error.kind() != Kind::mismatch) throw;
    const Catalog stored = stored_tensors(config);
    refuse_quantized_weights(config, stored);
    const bool is_tied = config.model.tie_embeddings;
    if (stores_its_own_head(config, stored) != is_tied) throw;
    fail(Kind::mismatch, "{}\n{}", error.what(),
         is_tied ? "The model's head is tied to its embedding, but the folder stores one of its own. To train that "
                   "head, set model.tie_embeddings = false."
                 : "The model's head is not tied to its embedding, but the folder stores only one of the two, and "
                   "loading a part would leave the other random. To tie them, set model.tie_embeddings = true.");
  }
  if (config.model.config_json.empty() && !config.checkpoints.resume.partial) {
    refuse_unloaded_weights(config, stored_tensors(config), parameters);
  }
}

}  // namespace cairn::trainer
