#include "hf_export/side_files.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "common/json.h"
#include "hf_export/compression.h"

namespace cairn::plugin::hf_export {
namespace {

// A stranger's folder may hold anything, such as the weights again in other formats, so only these count.
constexpr std::array kKnownSideFiles{
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
    "config.json",
    "generation_config.json",
    "merges.txt",
    "preprocessor_config.json",
    "processor_config.json",
    "sentencepiece.bpe.model",
    "special_tokens_map.json",
    "spiece.model",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
    "video_preprocessor_config.json",
    "vocab.json",
    "vocab.txt",
};

bool is_weights_file(const std::string& name) { return name == kIndexFile || plain_name(name).has_value(); }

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

std::string true_config(Host host, const Catalog& catalog, const ModelLayout& layout, Bytes config) {
  std::map<std::string, std::string> members;
  // transformers 5 reads the first, and earlier versions the second.
  if (const auto dtype = main_dtype(layout)) members["dtype"] = members["torch_dtype"] = json_string(*dtype);
  if (has_tied_head(catalog, layout.model)) members["tie_word_embeddings"] = "true";
  try {
    return with_members(config, kConfigFile, members);
  } catch (const Error&) {
    // Python reads more than JSON, such as Infinity. The weights are too dear to lose over this.
    host.warn("the config.json of the model '" + layout.model +
              "' is not a strict JSON object, so it is exported as it is; check that it names the right dtype");
    return std::string(config);
  }
}

}  // namespace

void write_side_files(Host host, const Finalize& finalize, const ModelLayout& layout) {
  bool has_config = false;
  for (const Attachment* attachment : finalize.attachments()) {
    if (attachment->model != layout.model) continue;
    const std::string name = attachment->name;
    if (is_weights_file(name)) {
      host.warn("the export leaves out the attachment '" + name + "', which would be taken for weights; rename it");
    } else if (name == kConfigFile) {
      has_config = true;
      finalize.sink().write(layout.folder + name,
                            true_config(host, finalize.catalog(), layout, contents_of(*attachment)));
    } else {
      finalize.sink().write(layout.folder + name, contents_of(*attachment));
    }
  }
  if (!has_config) {
    host.warn("the export of the model '" + layout.model +
              "' has no config.json, which transformers needs; attach one to the model");
  }
}

void report_side_files(const Open& open, const Folders& folders) {
  const Source source = open.source();
  if (!open.catalog()) {
    for (const auto& [model, folder] : folders) {
      for (const char* name : kKnownSideFiles) {
        if (source.find(folder + name)) open.add_attachment(model, name, folder + name);
      }
    }
    return;
  }
  // The manifest lists just what this plugin wrote, so all but the weights are attachments.
  for (const std::string& file : source.list()) {
    const size_t name_start = file.rfind('/') + 1;
    const std::string name = file.substr(name_start);
    for (const auto& [model, folder] : folders) {
      if (file.compare(0, name_start, folder) == 0 && !is_weights_file(name)) open.add_attachment(model, name, file);
    }
  }
}

void refuse_quantized(const Source& source, const std::string& folder) {
  const std::string name = folder + kConfigFile;
  if (!source.find(name)) return;
  const std::string config = source.contents(name, kMaxJsonSize);
  bool is_quantized = false;
  try {
    walk_json(config, name, [&](const JsonPath& at, const JsonValue& value) {
      if (at.size() == 1 && at[0] == "quantization_config" && value.kind != JsonValue::kNull) is_quantized = true;
    });
  } catch (const Error&) {
    // The weights can be read without a valid config, and whoever does need it will say what is wrong.
    is_quantized = config.find(R"("quantization_config")") != std::string::npos;
  }
  if (is_quantized) {
    throw Error(CAIRN_INVALID, source.path(name) + " says that the weights are quantized, and Cairn cannot " +
                                   "dequantize them; use the model's original weights");
  }
}

}  // namespace cairn::plugin::hf_export
