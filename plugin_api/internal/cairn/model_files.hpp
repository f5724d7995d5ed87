// Classifies the files in a model's folder by their names, which are relative to that folder. The shipped plugins and
// the host share this header, and it is not installed.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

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

/// The name that a file has once it is unpacked.
inline std::string_view without_compression(std::string_view name) {
  return is_compressed_safetensors(name) ? name.substr(0, name.rfind('.')) : name;
}

/// In the order of preference. An adapter beside a whole model is one of its side files.
inline constexpr std::array<std::string_view, 3> kUsualStems{"model", "diffusion_pytorch_model", "adapter_model"};

/// One of the names that transformers, diffusers and peft give to a model's weights, taken apart.
struct UsualName {
  enum class Kind : uint8_t { single, index, shard };

  std::string_view stem;     ///< one of kUsualStems; pytorch_model.bin has "model"
  std::string_view variant;  ///< such as "fp16"; empty for the plain weights
  Kind kind = Kind::single;
  bool is_pickle = false;  ///< .bin, not .safetensors

  /// Of several in a folder, the lowest is its weights. Shards count only to show that a stem has lost its index.
  auto rank() const {
    return std::tuple(std::ranges::find(kUsualStems, stem) - kUsualStems.begin(), kind == Kind::shard, !variant.empty(),
                      is_pickle, kind);
  }

  /// The name of the index, or else of the single file.
  std::string file() const {
    const std::string start = (is_pickle && stem == "model" ? "pytorch_" : "") + std::string(stem);
    const std::string format = is_pickle ? ".bin" : ".safetensors";
    const std::string dotted = variant.empty() ? "" : "." + std::string(variant);
    return kind == Kind::index ? start + format + ".index" + dotted + ".json" : start + dotted + format;
  }
};

/// Every single file and index that a variant may have, the best first.
inline std::vector<UsualName> usual_names(std::string_view variant = {}) {
  std::vector<UsualName> names;
  for (const std::string_view stem : kUsualStems) {
    for (const bool is_pickle : {false, true}) {
      names.push_back({stem, variant, UsualName::Kind::single, is_pickle});
      names.push_back({stem, variant, UsualName::Kind::index, is_pickle});
    }
  }
  return names;
}

/// The names are STEM.VARIANT.safetensors, STEM.VARIANT-00001-of-00002.safetensors and
/// STEM.safetensors.index.VARIANT.json, with or without the variant, and the same with .bin. Older libraries put the
/// variant after a shard's number, and before `index`. The result points into `name`.
inline std::optional<UsualName> parse_usual_name(std::string_view name) {
  if (name.find('/') != std::string_view::npos) return std::nullopt;
  name = without_compression(name);
  const auto take = [&](std::string_view prefix) {
    const bool has_it = name.starts_with(prefix);
    if (has_it) name.remove_prefix(prefix.size());
    return has_it;
  };
  const auto take_last = [&](std::string_view suffix) {
    const bool has_it = name.ends_with(suffix);
    if (has_it) name.remove_suffix(suffix.size());
    return has_it;
  };
  const bool must_be_pickle = take("pytorch_");
  UsualName usual;
  for (const std::string_view stem : kUsualStems) {
    if (usual.stem.empty() && take(stem)) usual.stem = stem;
  }
  if (take_last(".json")) {
    usual.kind = UsualName::Kind::index;
    usual.is_pickle = take(".bin");
    if (!(usual.is_pickle || take(".safetensors")) || !(take_last(".index") || take(".index"))) return std::nullopt;
  } else {
    usual.is_pickle = take_last(".bin");
    if (!usual.is_pickle && !take_last(".safetensors")) return std::nullopt;
    if (const size_t of = name.find("-of-0"); of != std::string_view::npos && name.find("-0") < of) {
      if (!name.starts_with('.') && !name.starts_with("-0")) return std::nullopt;
      usual.kind = UsualName::Kind::shard;
      name = name.starts_with('.') ? name.substr(0, name.rfind('-', of - 1))
                                   : name.substr(std::min(name.find('.'), name.size()));
    }
  }
  if (!name.empty() && (!take(".") || name.empty())) return std::nullopt;
  if (usual.stem.empty() || must_be_pickle != (usual.is_pickle && usual.stem == "model")) return std::nullopt;
  usual.variant = name;
  return usual;
}

/// From each variant of the best stem in one format to its single file or index, by its plain name. The plain weights
/// come first. It is empty if that stem has only shards.
inline std::map<std::string, std::string> weights_by_variant(const std::vector<std::string>& files, bool is_pickle) {
  std::vector<std::pair<UsualName, std::string_view>> found;
  for (const std::string& file : files) {
    const std::optional<UsualName> usual = parse_usual_name(file);
    if (usual && usual->is_pickle == is_pickle) found.emplace_back(*usual, without_compression(file));
  }
  std::ranges::stable_sort(found, {}, [](const auto& one) { return one.first.rank(); });
  std::map<std::string, std::string> weights;
  for (const auto& [usual, file] : found) {
    if (usual.stem != found.front().first.stem || usual.kind == UsualName::Kind::shard) break;
    weights.try_emplace(std::string(usual.variant), file);
  }
  return weights;
}

inline bool is_usual_shard(std::string_view name) {
  const std::optional<UsualName> usual = parse_usual_name(name);
  return usual && usual->kind == UsualName::Kind::shard;
}

/// Whether a loader would look for a model's weights, or their index, under this name: in any variant, as safetensors
/// or .bin. One shard is not the weights.
inline bool is_usual_name_of_weights(std::string_view name) {
  const std::optional<UsualName> usual = parse_usual_name(name);
  return usual && usual->kind != UsualName::Kind::shard;
}

inline bool is_weights_index(std::string_view name) {
  const std::optional<UsualName> usual = parse_usual_name(name.substr(name.rfind('/') + 1));
  return name.ends_with(".index.json") || (usual && usual->kind == UsualName::Kind::index);
}

/// Whether it is a safetensors file or the index of some. Of the files that a user can name, hf_export reads these.
inline bool is_safetensors_or_index(std::string_view name) {
  return is_safetensors(name) || (is_weights_index(name) && name.find(".safetensors.") != std::string_view::npos);
}

/// A diffusers pipeline has this file, and a subfolder for each part.
inline constexpr const char* kPipelineIndex = "model_index.json";
/// The files of a pipeline that lie in no part with weights are the attachments of a model of this name, which has no
/// tensors. No part can be called so, since diffusers keeps names that start with an underscore for itself.
inline constexpr const char* kPipelineModel = "_pipeline";
/// An attachment that says under which name a model's weights came. docs/formats.md has the fields.
inline constexpr const char* kWeightsNameAttachment = "cairn_weights_name.json";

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
