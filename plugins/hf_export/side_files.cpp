#include "hf_export/side_files.h"

#include <algorithm>
#include <iterator>

#include "cairn/limits.hpp"
#include "hf_export/compression.h"
#include "hf_export/config_json.h"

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

}  // namespace cairn::plugin::hf_export
