// Classifies the files in a model's folder by their names, which are relative to that folder. The shipped plugins and
// the host share this header, and it is not installed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace cairn {

/// No list of the files that models bring is complete, so a file is a side file unless it is known to be otherwise.
enum class FileKind : uint8_t {
  side_file,     ///< goes wherever the model goes, even if it holds tensors, as "2_Dense/model.safetensors" does
  weights,       ///< the weights in any format, or their index
  trainer_state  ///< another trainer's optimizer, scheduler or random state
};

inline bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

inline bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> suffixes) {
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) { return name.ends_with(suffix); });
}

inline bool is_compressed_safetensors(std::string_view name) {
  return ends_with_any(name, {".safetensors.zst", ".safetensors.planes"});
}

inline bool is_safetensors(std::string_view name) {
  return name.ends_with(".safetensors") || is_compressed_safetensors(name);
}

inline bool is_weights_index(std::string_view name) { return name.ends_with(".index.json"); }

inline bool is_processor_file(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return false;
  return name == "chat_template.json" || name.ends_with("processor_config.json");
}

inline bool is_tokenizer_file(std::string_view name) {
  if (name.starts_with("additional_chat_templates/")) return true;
  if (name.find('/') != std::string_view::npos || is_processor_file(name)) return false;
  return starts_with_any(
             name, {"added_tokens.", "bpe.codes", "chat_template.jinja", "merges.", "normalizer.json", "sentencepiece.",
                    "special_tokens_map.", "spiece.", "spm.", "tekken.", "tokenization_", "tokenizer", "vocab."}) ||
         ends_with_any(name, {".spm", ".tiktoken"});
}

inline bool may_hold_tensors(std::string_view name) {
  // TensorFlow's shards are NAME.data-00000-of-00001.
  return is_safetensors(name) || name.find(".data-0") != std::string_view::npos ||
         ends_with_any(
             name, {".bin",       ".ckpt",    ".distcp",  ".ggml", ".gguf",      ".h5",       ".hdf5",   ".joblib",
                    ".keras",     ".mlmodel", ".msgpack", ".nemo", ".npy",       ".npz",      ".onnx",   ".onnx.data",
                    ".onnx_data", ".ort",     ".ot",      ".pb",   ".pdiparams", ".pdparams", ".pickle", ".pkl",
                    ".pt",        ".pt2",     ".pte",     ".pth",  ".tar",       ".tflite"});
}

/// Whether an export's own weights could have this name, or a loader would take the file for them.
inline bool is_name_of_exported_weights(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return false;
  return name == "model.safetensors.index.json" ||
         (is_safetensors(name) && starts_with_any(name, {"model.safetensors", "model-0"}));
}

inline FileKind kind_of_file(std::string_view name) {
  if (starts_with_any(name, {"coreml/", "metal/", "onnx/", "openvino/", "original/"}) ||
      is_compressed_safetensors(name)) {
    return FileKind::weights;
  }
  const bool is_nested = name.find('/') != std::string_view::npos;
  if (is_nested || (!may_hold_tensors(name) && !is_weights_index(name))) return FileKind::side_file;
  if (starts_with_any(name, {"optimizer", "random_states", "rng_state", "scaler.", "scheduler."})) {
    return FileKind::trainer_state;
  }
  const bool is_copy = starts_with_any(name, {"consolidated", "flax_model", "model-", "model.", "openvino_model",
                                              "pytorch_model", "rust_model", "tf_model"}) ||
                       ends_with_any(name, {".gguf", ".onnx", ".onnx.data", ".onnx_data", ".tflite"});
  return is_copy ? FileKind::weights : FileKind::side_file;
}

}  // namespace cairn
