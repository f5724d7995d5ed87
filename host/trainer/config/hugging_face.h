// A Hugging Face model folder, apart from its weights.
#pragma once

#include <filesystem>
#include <string>

#include "config/model_config.h"

namespace cairn::trainer {

/// Reads a folder's config.json. Whatever the trainer would compute differently from transformers is a
/// usage error.
ModelConfig read_config_json(const std::filesystem::path& folder, Store& store = Store::local());

/// The config.json for an export, which keeps a base model's other keys. `dtype` is as PyTorch spells it.
std::string config_json(const ModelConfig& model, const std::string& dtype);

}  // namespace cairn::trainer
