// A Hugging Face model folder, apart from its weights.
#pragma once

#include <filesystem>
#include <string>

#include "config/model_config.h"

namespace cairn::trainer {

/// Whether `source` comes with a model's config.json. Training scripts give that name to their own settings too.
bool has_model_config(const std::filesystem::path& source, Store& store);

/// Reads the config.json that comes with `source`. Whatever the trainer would compute differently from transformers is
/// a usage error.
ModelConfig read_config_json(const std::filesystem::path& source, Store& store = Store::local());

/// The config.json for an export, which keeps a base model's other keys. `dtype` is as PyTorch spells it.
std::string config_json(const ModelConfig& model, const std::string& dtype);

}  // namespace cairn::trainer
