#include "hf_export/config_json.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "cairn/inner_path.hpp"
#include "json/json.h"

namespace cairn::plugin::hf_export {
namespace {

constexpr std::string_view kWeightsKey = "transformers_weights";

bool mentions(std::string_view config, std::string_view key) {
  return config.find(json_string(key)) != std::string_view::npos;
}

/// The floating-point dtype that most elements have. Norms, for one, are often kept wider than the rest.
std::optional<std::string_view> main_dtype(const ModelLayout& layout) {
  std::map<std::string_view, int64_t> elements;
  for (const Shard& shard : layout.shards) {
    for (const Item& item : shard.items) {
      if (is_castable(item.dtype)) elements[dtype_name(item.dtype)] += item.slice.count();
    }
  }
  if (elements.empty()) return std::nullopt;
  return std::ranges::max_element(elements, {}, [](const auto& dtype) { return dtype.second; })->first;
}

/// Of two tied tensors, the one that the module registered first is stored, and that may be the head.
bool has_tied_head(const Catalog& catalog, const std::string& model) {
  const auto is_head = [](const Tensor& tensor) { return std::string_view(tensor.key) == "lm_head.weight"; };
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    const Tensor& tensor = catalog[i];
    if (is_tied(tensor) && tensor.model == model && (is_head(tensor) || is_head(catalog[tensor.tied_to]))) return true;
  }
  return false;
}

}  // namespace

ConfigKind kind_of_config(Bytes config) {
  std::set<std::string> keys;
  try {
    walk_json(config, kConfigFile, [&](const JsonPath& at, const JsonValue& value) {
      if (at.size() == 1 && value.kind != JsonValue::kNull) keys.insert(at[0]);
    });
  } catch (const Error&) {
    // Python reads more than JSON.
    for (const char* key : {"_class_name", "model_type", "quantization_config"}) {
      if (mentions(config, key)) keys.insert(key);
    }
  }
  return {.is_of_diffusers = keys.contains("_class_name") && !keys.contains("model_type"),
          .is_quantized = keys.contains("quantization_config")};
}

std::string config_of(const Source& source, const std::string& folder) {
  const std::string name = folder + kConfigFile;
  if (!source.find(name) || std::ranges::count(source.list(), name) == 0) return {};
  return source.contents(name, kMaxJsonSize);
}

std::string corrected_config(Host host, const Catalog& catalog, const ModelLayout& layout, Bytes config) {
  const ConfigKind kind = kind_of_config(config);
  // Beside an adapter, a config describes the base model.
  const bool is_of_other_weights = layout.name.is_usual() && layout.name.stem() != "model";
  if (kind.is_of_diffusers || is_of_other_weights) return std::string(config);
  JsonMembers members{{kWeightsKey, ""}};
  // A quantized model's dtype is the one that it computes in, which its scales do not show.
  if (const auto dtype = kind.is_quantized ? std::nullopt : main_dtype(layout)) {
    // transformers 5 reads the first, and earlier versions the second.
    members["dtype"] = members["torch_dtype"] = json_string(*dtype);
  }
  if (has_tied_head(catalog, layout.model)) members["tie_word_embeddings"] = "true";
  try {
    return with_members(config, kConfigFile, members);
  } catch (const Error&) {
    // Python reads more than JSON, such as Infinity. That is no reason to fail the export.
    host.warn("the config.json of the model '" + layout.model +
              "' is not a strict JSON object in UTF-8, so it is exported as it is; save it as UTF-8, and check that it "
              "names the right dtype and no transformers_weights");
    return std::string(config);
  }
}

std::optional<std::string> named_weights(const Source& source, const std::string& folder) {
  const std::string config = config_of(source, folder);
  // A config that names no weights need not be strict JSON.
  if (!mentions(config, kWeightsKey)) return std::nullopt;
  const std::string path = source.path(folder + kConfigFile);
  std::optional<std::string> named;
  try {
    walk_json(config, path, [&](const JsonPath& at, const JsonValue& value) {
      if (at.size() == 1 && at[0] == kWeightsKey && value.kind != JsonValue::kNull) named = value.text;
    });
  } catch (const Error&) {
    throw Error(CAIRN_INVALID, path + " has `transformers_weights`, but is not strict JSON, so Cairn cannot tell " +
                                   "which weights it names; remove that key, and call them " + kSingleFile);
  }
  if (!named) return std::nullopt;
  const bool is_index = named->ends_with(".safetensors.index.json") && named->find('/') == std::string::npos;
  if (named->size() > kMaxNameSize || !stays_inside(*named) || (!is_index && !named->ends_with(".safetensors"))) {
    throw Error(CAIRN_INVALID, path + " has a `transformers_weights` that is neither a .safetensors file inside its " +
                                   "folder nor an index beside it; correct or remove that key");
  }
  return folder + *named;
}

std::string config_without_named_weights(const Source& source, const std::string& folder) {
  return with_members(config_of(source, folder), source.path(folder + kConfigFile), {{kWeightsKey, ""}});
}

}  // namespace cairn::plugin::hf_export
