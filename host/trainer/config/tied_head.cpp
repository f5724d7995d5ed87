#include "config/tied_head.h"

#include "base/fail.h"
#include "checkpoint/checkpoint.h"
#include "plugin/routing_store.h"
#include "repository/resolve.h"
#include "state/lookup.h"

namespace cairn::trainer {
namespace {

/// Whether the folder stores the head and the embedding as two tensors.
bool stores_its_own_head(const TrainConfig& config) {
  PluginPath plugins(config.checkpoints.plugin_dirs);
  RoutingStore store(plugins);
  const Checkpoint source(store, plugins, resolve_checkpoint(store, config.model.from));
  const Lookup lookup(source.catalog(), {kModelName});
  const bool is_gpt2 = config.model.architecture == Architecture::gpt2;
  const auto embedding = lookup.find(kModelName, is_gpt2 ? "transformer.wte.weight" : "model.embed_tokens.weight");
  const auto head = lookup.find(kModelName, "lm_head.weight");
  return head && embedding && head != embedding;
}

}  // namespace

void explain_tied_head_errors(const TrainConfig& config, const std::function<void()>& load) {
  try {
    load();
  } catch (const Error& error) {
    const bool is_tied = config.model.tie_embeddings;
    if (error.kind() != Kind::mismatch || stores_its_own_head(config) != is_tied) throw;
    fail(Kind::mismatch, "{}\n{}", error.what(),
         is_tied ? "The model's head is tied to its embedding, but the folder stores one of its own. To train that "
                   "head, set model.tie_embeddings = false."
                 : "The model's head is not tied to its embedding, but the folder stores only one of the two, and "
                   "loading a part would leave the other random. To tie them, set model.tie_embeddings = true.");
  }
}

}  // namespace cairn::trainer
