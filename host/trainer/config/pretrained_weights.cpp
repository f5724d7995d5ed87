#include "config/pretrained_weights.h"

#include "base/fail.h"
#include "checkpoint/checkpoint.h"
#include "plugin/routing_store.h"
#include "repository/resolve.h"
#include "state/cast.h"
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
    // Packed weights have names such as "qweight" and "weight_packed". A causal mask has integers too, but is no
    // weight.
    const bool is_weight = is_model_state(tensor.role) && tensor.name.find("weight") != std::string::npos;
    if (!is_weight || can_cast(tensor.dtype, kFloat32)) continue;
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

}  // namespace

void load_pretrained_weights(const TrainConfig& config, const std::function<void()>& load) {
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
}

}  // namespace cairn::trainer
