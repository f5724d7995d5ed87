#include "hf_export/config_json.h"

#include <algorithm>
#include <string_view>

#include "cairn/inner_path.hpp"
#include "json/json.h"

namespace cairn::plugin::hf_export {
namespace {

constexpr std::string_view kWeightsKey = "transformers_weights";

/// The text of a folder's config.json. It is empty if there is none, or if the host does not list it because it is a
/// link to a private file.
std::string config_of(const Source& source, const std::string& folder) {
  const std::string name = folder + kConfigFile;
  if (!source.find(name) || std::ranges::count(source.list(), name) == 0) return {};
  return source.contents(name, kMaxJsonSize);
}

bool mentions(const std::string& config, std::string_view key) {
  return config.find(json_string(key)) != std::string::npos;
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

std::string corrected_config(Host host, const Catalog& catalog, const ModelLayout& layout, Bytes config) {
  JsonMembers members{{kWeightsKey, ""}};
  // transformers 5 reads the first, and earlier versions the second.
  if (const auto dtype = main_dtype(layout)) members["dtype"] = members["torch_dtype"] = json_string(*dtype);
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

void refuse_quantized(const Source& source, const std::string& folder) {
  const std::string name = folder + kConfigFile;
  const std::string config = config_of(source, folder);
  bool is_quantized = false;
  try {
    walk_json(config, name, [&](const JsonPath& at, const JsonValue& value) {
      if (at.size() == 1 && at[0] == "quantization_config" && value.kind != JsonValue::kNull) is_quantized = true;
    });
  } catch (const Error&) {
    // The weights can be read without a valid config, and whoever does need it will say what is wrong.
    is_quantized = mentions(config, "quantization_config");
  }
  if (is_quantized) {
    throw Error(CAIRN_INVALID, source.path(name) + " says that the weights are quantized, and Cairn cannot " +
                                   "dequantize them; use the model's original weights");
  }
}

}  // namespace cairn::plugin::hf_export
