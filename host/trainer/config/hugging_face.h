// A Hugging Face model folder, apart from its weights.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "config/model_config.h"

namespace cairn::trainer {

/// Reads a folder's config.json. Whatever the trainer would compute differently from transformers is a
/// usage error.
ModelConfig read_config_json(const std::filesystem::path& folder);

/// What transformers needs beside the weights, by file name: a config.json that keeps the base model's
/// other keys, and the base model's tokenizer and generation files. `dtype` is as PyTorch spells it.
std::map<std::string, std::string> model_attachments(const ModelConfig& model, const std::string& dtype);

}  // namespace cairn::trainer
