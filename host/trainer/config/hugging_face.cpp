#include "config/hugging_face.h"

#include <algorithm>

#include "base/fail.h"
#include "config/config_json.h"

namespace cairn::trainer {
namespace {

using Json = nlohmann::json;

ModelConfig read_gpt2(const ConfigJson& config) {
  config.require("activation_function", {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"}, "activation");
  config.require("scale_attn_weights", {true}, "kind of attention");
  config.require("scale_attn_by_inverse_layer_idx", {false}, "kind of attention");
  config.require("add_cross_attention", {false}, "kind of attention");
  ModelConfig model{.architecture = Architecture::gpt2};
  model.vocab_size = config.size("vocab_size", 50257);
  model.max_positions = config.size("n_positions", 1024);
  model.layers = config.size("n_layer", 12);
  model.hidden_size = config.size("n_embd", 768);
  model.intermediate_size = config.size("n_inner", 4 * model.hidden_size);
  model.heads = model.kv_heads = config.size("n_head", 12);
  model.head_size = model.hidden_size / model.heads;
  model.tie_embeddings = config.flag("tie_word_embeddings", true);
  model.norm_epsilon = config.number("layer_norm_epsilon", 1e-5);
  model.attention_dropout = config.number("attn_pdrop", 0.1, 1);
  model.embedding_dropout = config.number("embd_pdrop", 0.1, 1);
  model.residual_dropout = config.number("resid_pdrop", 0.1, 1);
  if (model.hidden_size % model.heads != 0) config.reject("n_head", "must divide n_embd");
  return model;
}

/// transformers' class for a variation of Llama, and those of its defaults that differ between them.
struct Variation {
  const char* class_name;
  int64_t vocab_size;
  int64_t max_positions;
  int64_t intermediate_size;
  std::optional<int64_t> kv_heads;
  std::optional<int64_t> head_size;
};

Variation variation_of(Architecture architecture) {
  switch (architecture) {
    case Architecture::mistral:
      return {"MistralForCausalLM", 32000, 131072, 14336, 8, {}};
    case Architecture::qwen2:
      return {"Qwen2ForCausalLM", 151936, 32768, 22016, 32, {}};
    case Architecture::qwen3:
      return {"Qwen3ForCausalLM", 151936, 32768, 22016, 32, 128};
    default:
      return {"LlamaForCausalLM", 32000, 2048, 11008, {}, {}};
  }
}

bool reads_attention_bias(Architecture architecture) {
  return architecture == Architecture::llama || architecture == Architecture::qwen3;
}

int64_t read_window(const ConfigJson& config) {
  return config.is_null("sliding_window") ? 0 : config.size("sliding_window", 4096);
}

/// Qwen's `layer_types` says which layers have the window. Without it, the first `max_window_layers` do not.
void read_qwen_window(const ConfigJson& config, ModelConfig& model) {
  const int64_t window = config.flag("use_sliding_window", false) ? read_window(config) : 0;
  const Json types = config.find("layer_types");
  if (types.is_null() && window == 0) return;
  if (!types.is_null() && (!types.is_array() || std::ssize(types) != model.layers)) {
    config.reject("layer_types", fmt::format("must be a list with one entry for each of the {} layers", model.layers));
  }
  const auto is_windowed = [&](int64_t layer) {
    if (types.is_null()) return layer >= config.integer("max_window_layers", 28, 0, kLargestDimension);
    const std::string key = fmt::format("layer_types/{}", layer);
    config.require(key, {"full_attention", "sliding_attention"}, "kind of attention");
    return config.find(key) == "sliding_attention";
  };
  std::set<int64_t> unwindowed;
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    if (!is_windowed(layer)) unwindowed.insert(layer);
  }
  if (std::ssize(unwindowed) == model.layers) return;
  if (window == 0) config.reject("layer_types", "needs use_sliding_window = true and a sliding_window");
  model.sliding_window = window;
  model.unwindowed_layers = std::move(unwindowed);
}

std::optional<int64_t> read_padding_token(const ConfigJson& config, int64_t vocab_size) {
  if (config.find("pad_token_id").is_null()) return std::nullopt;
  return (config.integer("pad_token_id", 0, -vocab_size, vocab_size - 1) + vocab_size) % vocab_size;
}

/// A key that transformers reads only for another variation is passed over here too.
void read_variation(const ConfigJson& config, ModelConfig& model) {
  if (reads_attention_bias(model.architecture)) model.attention_bias = config.flag("attention_bias", false);
  if (model.architecture == Architecture::llama) {
    // A Llama's padding token is trained like any other. Runs that earlier releases began must go on as they were.
    model.mlp_bias = config.flag("mlp_bias", false);
    return;
  }
  model.padding_token = read_padding_token(config, model.vocab_size);
  if (is_qwen(model.architecture)) return read_qwen_window(config, model);
  if (!config.find("layer_types").is_null()) {
    config.reject("layer_types", "makes this a Ministral, which is an unsupported architecture");
  }
  model.sliding_window = read_window(config);
}

ModelConfig read_llama(const ConfigJson& config, Architecture architecture) {
  config.require("hidden_act", {"silu", "swish"}, "activation");
  const Variation defaults = variation_of(architecture);
  ModelConfig model{.architecture = architecture};
  model.vocab_size = config.size("vocab_size", defaults.vocab_size);
  model.max_positions = config.size("max_position_embeddings", defaults.max_positions);
  model.layers = config.size("num_hidden_layers", 32);
  model.hidden_size = config.size("hidden_size", 4096);
  model.intermediate_size = config.size("intermediate_size", defaults.intermediate_size);
  model.heads = config.size("num_attention_heads", 32);
  model.kv_heads = config.is_null("num_key_value_heads")
                       ? model.heads
                       : config.size("num_key_value_heads", defaults.kv_heads.value_or(model.heads));
  model.head_size = config.size("head_dim", defaults.head_size.value_or(model.hidden_size / model.heads));
  model.tie_embeddings = config.flag("tie_word_embeddings", false);
  model.norm_epsilon = config.number("rms_norm_eps", 1e-6);
  model.attention_dropout = config.number("attention_dropout", 0, 1);
  read_rope(config, model);
  read_variation(config, model);
  if (model.heads % model.kv_heads != 0) config.reject("num_key_value_heads", "must divide num_attention_heads");
  if (model.head_size % 2 != 0) config.reject("head_dim", "must be even");
  return model;
}

Architecture read_model_type(const ConfigJson& config) {
  if (config.find("model_type").is_null()) config.reject("model_type", "does not say which architecture this is");
  config.require("model_type", kArchitectureNames, "architecture");
  const std::string type = config.find("model_type");
  return static_cast<Architecture>(std::ranges::find(kArchitectureNames, type) - kArchitectureNames.begin());
}

Json gpt2_json(const ModelConfig& model) {
  return {{"model_type", "gpt2"},
          {"architectures", {"GPT2LMHeadModel"}},
          {"activation_function", "gelu_new"},
          {"n_positions", model.max_positions},
          {"n_layer", model.layers},
          {"n_embd", model.hidden_size},
          {"n_inner", model.intermediate_size},
          {"n_head", model.heads},
          {"layer_norm_epsilon", model.norm_epsilon},
          {"attn_pdrop", model.attention_dropout},
          {"embd_pdrop", model.embedding_dropout},
          {"resid_pdrop", model.residual_dropout}};
}

Json qwen_window_json(const ModelConfig& model) {
  Json json{{"use_sliding_window", model.sliding_window > 0}};
  for (int64_t layer = 0; layer < model.layers; ++layer) {
    const bool is_windowed = model.window_of(layer) > 0;
    json["layer_types"].push_back(is_windowed ? "sliding_attention" : "full_attention");
    // For readers that do not know layer_types.
    if (is_windowed && !json.contains("max_window_layers")) json["max_window_layers"] = layer;
  }
  return json;
}

Json llama_json(const ModelConfig& model) {
  const Architecture architecture = model.architecture;
  Json json{{"model_type", name_of(architecture)},
            {"architectures", {variation_of(architecture).class_name}},
            {"hidden_act", "silu"},
            {"max_position_embeddings", model.max_positions},
            {"num_hidden_layers", model.layers},
            {"hidden_size", model.hidden_size},
            {"intermediate_size", model.intermediate_size},
            {"num_attention_heads", model.heads},
            {"num_key_value_heads", model.kv_heads},
            {"head_dim", model.head_size},
            {"rms_norm_eps", model.norm_epsilon},
            {"attention_dropout", model.attention_dropout}};
  if (reads_attention_bias(architecture)) json["attention_bias"] = model.attention_bias;
  if (architecture == Architecture::llama) {
    json["mlp_bias"] = model.mlp_bias;
  } else {
    // Left out, it would be 4096.
    json["sliding_window"] = model.sliding_window > 0 ? Json(model.sliding_window) : Json();
  }
  if (is_qwen(architecture)) json.update(qwen_window_json(model));
  return json;
}

}  // namespace

bool has_model_config(const std::filesystem::path& source, Store& store) {
  if (!exists(store, ConfigJson::file_of(store, source))) return false;
  const ConfigJson config(store, source);
  return !config.find("model_type").is_null() || !config.find("quantization_config").is_null();
}

ModelConfig read_config_json(const std::filesystem::path& source, Store& store) {
  const ConfigJson config(store, source);
  if (!config.find("quantization_config").is_null()) {
    fail(Kind::usage, "the model in {} is quantized, and cannot be trained. Start from its unquantized original.",
         source.string());
  }
  const Architecture architecture = read_model_type(config);
  config.require("is_causal", {true}, "kind of attention");
  ModelConfig model = architecture == Architecture::gpt2 ? read_gpt2(config) : read_llama(config, architecture);
  model.from = source;
  model.config_json = config.json().dump();
  return model;
}

std::string config_json(const ModelConfig& model, const std::string& dtype) {
  // A new model has no special tokens, and transformers' default ones may lie beyond its vocabulary.
  Json json = model.config_json.empty() ? Json{{"bos_token_id", nullptr}, {"eos_token_id", nullptr}}
                                        : Json::parse(model.config_json);
  json.update(model.architecture == Architecture::gpt2 ? gpt2_json(model) : llama_json(model));
  if (model.architecture != Architecture::gpt2) write_rope(model, json);
  json["vocab_size"] = model.vocab_size;
  json["tie_word_embeddings"] = model.tie_embeddings;
  json["dtype"] = json["torch_dtype"] = dtype;
  return json.dump(2) + "\n";
}

}  // namespace cairn::trainer
