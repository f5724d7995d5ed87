#include "hf_export/side_files.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "common/json.h"
#include "hf_export/compression.h"

namespace cairn::plugin::hf_export {
namespace {

/// The files of one part belong together, and must not be mixed with another folder's.
enum class Part : uint8_t { config, generation, tokenizer, processor };

// A stranger's folder may hold anything, such as the weights again in other formats, so only these count.
const std::map<std::string, Part> kKnownSideFiles{
    {"added_tokens.json", Part::tokenizer},
    {"chat_template.jinja", Part::tokenizer},
    {"chat_template.json", Part::processor},
    {"config.json", Part::config},
    {"generation_config.json", Part::generation},
    {"merges.txt", Part::tokenizer},
    {"preprocessor_config.json", Part::processor},
    {"processor_config.json", Part::processor},
    {"sentencepiece.bpe.model", Part::tokenizer},
    {"special_tokens_map.json", Part::tokenizer},
    {"spiece.model", Part::tokenizer},
    {"source.spm", Part::tokenizer},
    {"target.spm", Part::tokenizer},
    {"tekken.json", Part::tokenizer},
    {"tokenizer.json", Part::tokenizer},
    {"tokenizer.model", Part::tokenizer},
    {"tokenizer_config.json", Part::tokenizer},
    {"video_preprocessor_config.json", Part::processor},
    {"vocab.json", Part::tokenizer},
    {"vocab.txt", Part::tokenizer},
};

bool is_of(const std::string& name, Part part) {
  const auto known = kKnownSideFiles.find(name);
  return known != kKnownSideFiles.end() && known->second == part;
}

/// Gives whether `from` has that part.
bool replace_part(SideFiles& files, const SideFiles& from, Part part) {
  const auto in_part = [&](const auto& file) { return is_of(file.first, part); };
  if (std::ranges::none_of(from, in_part)) return false;
  std::erase_if(files, in_part);
  std::ranges::copy_if(from, std::inserter(files, files.end()), in_part);
  return true;
}

SideFiles side_files_in(Host host, const std::string& folder) {
  SideFiles files;
  if (folder.empty()) return files;
  host.with_folder(folder, [&](const Source& source) {
    for (const auto& [name, part] : kKnownSideFiles) {
      if (source.find(name)) files[name] = source.contents(name, kMaxJsonSize);
    }
  });
  return files;
}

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
  JsonMembers members;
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

SideFiles read_side_files(Host host, const std::string& base_model, const std::string& tokenizer,
                          const std::string& processor) {
  SideFiles files = side_files_in(host, base_model);
  const auto take = [&](const std::string& option, const std::string& folder, Part part, const std::string& example) {
    if (folder.empty() || replace_part(files, side_files_in(host, folder), part)) return;
    throw Error(CAIRN_INVALID,
                "the option `" + option + "` names " + folder + ", which has no " + example + " or the like");
  };
  take("tokenizer", tokenizer, Part::tokenizer, "tokenizer.json");
  take("processor", processor, Part::processor, "preprocessor_config.json");
  return files;
}

void write_side_files(Host host, const Finalize& finalize, const ModelLayout& layout, const SideFiles& chosen) {
  SideFiles files;
  for (const Attachment* attachment : finalize.attachments()) {
    if (attachment->model == layout.model) files[attachment->name] = contents_of(*attachment);
  }
  for (const Part part : {Part::generation, Part::tokenizer, Part::processor}) replace_part(files, chosen, part);
  // The attached config describes the model as it was trained.
  if (!files.contains(kConfigFile) && !replace_part(files, chosen, Part::config)) {
    host.warn("the export of the model '" + layout.model +
              "' has no config.json, which transformers needs; attach one to the model");
  }
  for (const auto& [name, contents] : files) {
    if (is_weights_file(name)) {
      host.warn("the export leaves out the attachment '" + name + "', which would be taken for weights; rename it");
    } else {
      finalize.sink().write(layout.folder + name,
                            name == kConfigFile ? true_config(host, finalize.catalog(), layout, contents) : contents);
    }
  }
}

void report_side_files(const Open& open, const Folders& folders) {
  const Source source = open.source();
  if (!open.catalog()) {
    for (const auto& [model, folder] : folders) {
      for (const auto& [name, part] : kKnownSideFiles) {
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
