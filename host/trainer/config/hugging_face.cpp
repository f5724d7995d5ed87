#include "config/hugging_face.h"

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

ModelConfig read_llama(const ConfigJson& config) {
  config.require("hidden_act", {"silu", "swish"}, "activation");
  for (const char* key :
       {"rope_parameters/rope_type", "rope_parameters/type", "rope_scaling/rope_type", "rope_scaling/type"}) {
    config.require(key, {"default"}, "RoPE type");
  }
  for (const char* key : {"partial_rotary_factor", "rope_parameters/partial_rotary_factor"}) {
    config.require(key, {1}, "share of rotary dimensions");
  }
  ModelConfig model{.architecture = Architecture::llama};
  model.vocab_size = config.size("vocab_size", 32000);
  model.max_positions = config.size("max_position_embeddings", 2048);
  model.layers = config.size("num_hidden_layers", 32);
  model.hidden_size = config.size("hidden_size", 4096);
  model.intermediate_size = config.size("intermediate_size", 11008);
  model.heads = config.size("num_attention_heads", 32);
  model.kv_heads = config.size("num_key_value_heads", model.heads);
  model.head_size = config.size("head_dim", model.hidden_size / model.heads);
  model.tie_embeddings = config.flag("tie_word_embeddings", false);
  model.norm_epsilon = config.number("rms_norm_eps", 1e-6);
  model.attention_dropout = config.number("attention_dropout", 0, 1);
  model.rope_theta = config.number("rope_parameters/rope_theta", config.number("rope_theta", 10000));
  model.attention_bias = config.flag("attention_bias", false);
  model.mlp_bias = config.flag("mlp_bias", false);
  if (model.heads % model.kv_heads != 0) config.reject("num_key_value_heads", "must divide num_attention_heads");
  if (model.head_size % 2 != 0) config.reject("head_dim", "must be even");
  return model;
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

Json llama_json(const ModelConfig& model) {
  return {{"model_type", "llama"},
          {"architectures", {"LlamaForCausalLM"}},
          {"hidden_act", "silu"},
          {"max_position_embeddings", model.max_positions},
          {"num_hidden_layers", model.layers},
          {"hidden_size", model.hidden_size},
          {"intermediate_size", model.intermediate_size},
          {"num_attention_heads", model.heads},
          {"num_key_value_heads", model.kv_heads},
          {"head_dim", model.head_size},
          {"rms_norm_eps", model.norm_epsilon},
          {"attention_dropout", model.attention_dropout},
          {"attention_bias", model.attention_bias},
          {"mlp_bias", model.mlp_bias},
          // transformers 5 reads the first. Version 4 reads the second, and without it silently takes 10000.
          {"rope_parameters", {{"rope_type", "default"}, {"rope_theta", model.rope_theta}}},
          {"rope_theta", model.rope_theta}};
}

}  // namespace

ModelConfig read_config_json(const std::filesystem::path& folder, Store& store) {
  const ConfigJson config(store, folder);
  if (!config.find("quantization_config").is_null()) {
    fail(Kind::usage, "the model in {} is quantized, and cannot be trained. Start from its unquantized original.",
         folder.string());
  }
  if (config.find("model_type").is_null()) config.reject("model_type", "does not say which architecture this is");
  config.require("model_type", {"gpt2", "llama"}, "architecture");
  ModelConfig model = config.find("model_type") == "gpt2" ? read_gpt2(config) : read_llama(config);
  model.from = folder;
  model.config_json = config.json().dump();
  return model;
}

std::string config_json(const ModelConfig& model, const std::string& dtype) {
  // A new model has no special tokens, and transformers' default ones may lie beyond its vocabulary.
  Json json =
      model.from.empty() ? Json{{"bos_token_id", nullptr}, {"eos_token_id", nullptr}} : Json::parse(model.config_json);
  json.update(model.architecture == Architecture::gpt2 ? gpt2_json(model) : llama_json(model));
  json["vocab_size"] = model.vocab_size;
  json["tie_word_embeddings"] = model.tie_embeddings;
  json["dtype"] = json["torch_dtype"] = dtype;
  return json.dump(2) + "\n";
}

}  // namespace cairn::trainer
