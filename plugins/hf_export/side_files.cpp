#include "hf_export/side_files.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"
#include "hf_export/compression.h"
#include "hf_export/config_json.h"
#include "hf_export/header_metadata.h"

namespace cairn::plugin::hf_export {
namespace {

/// The files of one part belong together, and must not be mixed with another folder's.
enum class Part : uint8_t { config, generation, tokenizer, processor, other };

Part part_of(const std::string& name) {
  if (name == kConfigFile) return Part::config;
  if (name == "generation_config.json") return Part::generation;
  if (name.starts_with("additional_chat_templates/")) return Part::tokenizer;
  if (name.find('/') != std::string::npos) return Part::other;
  if (name == "chat_template.json" || name.ends_with("processor_config.json")) return Part::processor;
  const bool is_tokenizer =
      starts_with_any(
          name, {"added_tokens.", "bpe.codes", "chat_template.jinja", "merges.", "normalizer.json", "sentencepiece.",
                 "special_tokens_map.", "spiece.", "spm.", "tekken.", "tokenization_", "tokenizer", "vocab."}) ||
      ends_with_any(name, {".spm", ".tiktoken"});
  return is_tokenizer ? Part::tokenizer : Part::other;
}

bool is_hosts_name(const std::string& name) {
  const std::string first = name.substr(0, name.find('/'));
  return first == "cairn" || first == "cairn.json";
}

/// Whether it only adds to a tokenizer or processor, and so would not be loaded in place of another folder's.
bool is_supplement(const std::string& name) {
  return starts_with_any(name, {"added_tokens.", "additional_chat_templates/", "chat_template.", "normalizer.json",
                                "special_tokens_map."});
}

bool has_part(const SideFiles& files, Part part) {
  return std::ranges::any_of(files, [&](const auto& file) { return part_of(file.first) == part; });
}

bool has_same(const SideFiles& files, const SideFiles::value_type& file) {
  const auto found = files.find(file.first);
  return found != files.end() && found->second == file.second;
}

/// Gives the names of the files that are lost or changed.
std::vector<std::string> replace_parts(SideFiles& files, const SideFiles& from) {
  std::vector<std::string> replaced;
  for (const auto& file : files) {
    if (has_part(from, part_of(file.first)) && !has_same(from, file)) replaced.push_back(file.first);
  }
  for (const std::string& name : replaced) files.erase(name);
  files.insert(from.begin(), from.end());
  return replaced;
}

/// Moves the files that a loader could prefer to the base's, or mix with them, to a subfolder. Gives their new names.
std::vector<std::string> set_rivals_aside(SideFiles& files, const SideFiles& base) {
  std::set<Part> differing;
  for (const auto& file : base) {
    if (!is_supplement(file.first) && !has_same(files, file)) differing.insert(part_of(file.first));
  }
  std::vector<std::string> names;
  for (const auto& [name, contents] : files) {
    const Part part = part_of(name);
    if (part != Part::other && differing.contains(part) && !base.contains(name) && !is_supplement(name)) {
      names.push_back(name);
    }
  }
  for (std::string& name : names) {
    SideFiles::node_type file = files.extract(name);
    while (name == file.key() || files.contains(name)) name.insert(0, "replaced/");
    file.key() = name;
    files.insert(std::move(file));
  }
  return names;
}

/// One part of a folder, or with none, all that a base model passes on. Adds a warning to `omissions` if there are
/// files that it does not take, and that are not plainly of another part.
SideFiles side_files_in(Host host, const std::string& folder, std::optional<Part> only,
                        std::vector<std::string>& omissions) {
  SideFiles files;
  std::vector<std::string> left_out;
  host.with_folder(folder, [&](const Source& source) {
    const std::vector<std::string> names = source.list();
    // A base may also be a training checkpoint, whose files are all its plugin's.
    const bool takes_others = !only && std::ranges::count(names, kConfigFile) > 0;
    uint64_t other_bytes = 0;
    for (const std::string& name : names) {
      if (kind_of_file(name) != FileKind::side_file) {
        if (takes_others && !is_name_of_exported_weights(name)) left_out.push_back(name);
        continue;
      }
      const Part part = part_of(name);
      if (part != Part::other) {
        if (!only || part == *only) files[name] = source.contents(name, kMaxJsonSize);
        continue;
      }
      const uint64_t size = source.size(name);
      // A config or an index can give the base's own weights any name.
      const bool may_be_weights =
          name.find('/') == std::string::npos && (is_safetensors(name) || is_weights_index(name));
      // With this file, transformers would look for the adapter's weights, which are not taken.
      const bool is_of_weights = may_be_weights || name == "adapter_config.json";
      if (takes_others && !is_of_weights && size <= kMaxJsonSize && other_bytes + size <= kMaxSideFilesSize) {
        files[name] = source.contents(name, kMaxJsonSize);
        other_bytes += size;
      } else if (takes_others || only) {
        left_out.push_back(name);
      }
    }
  });
  if (!left_out.empty())
    omissions.push_back("the export takes none of these from " + folder + ": " + list_of(left_out));
  return files;
}

}  // namespace

SideFileWriter::SideFileWriter(Host host, const std::string& base_model, const std::string& tokenizer,
                               const std::string& processor)
    : host_(host), base_model_(base_model) {
  if (!base_model.empty()) of_base_ = side_files_in(host, base_model, std::nullopt, omissions_);
  const auto take = [&](const std::string& option, const std::string& folder, Part part, const std::string& example) {
    if (folder.empty()) return;
    SideFiles files = side_files_in(host, folder, part, omissions_);
    if (files.empty()) {
      throw Error(CAIRN_INVALID,
                  "the option `" + option + "` names " + folder + ", which has no " + example + " or the like");
    }
    chosen_.merge(files);
    std::erase_if(of_base_, [&](const auto& file) { return part_of(file.first) == part; });
  };
  take("tokenizer", tokenizer, Part::tokenizer, "tokenizer.json");
  take("processor", processor, Part::processor, "preprocessor_config.json");
}

void SideFileWriter::write(const Finalize& finalize, const std::vector<ModelLayout>& layouts,
                           const MetadataByModel& in_headers, Warnings& warnings) const {
  for (const std::string& omission : omissions_) warnings.warn(omission);
  for (const ModelLayout& layout : layouts) {
    SideFiles files;
    for (const Attachment* attachment : finalize.attachments()) {
      if (attachment->model == layout.model) files[attachment->name] = contents_of(*attachment);
    }
    if (in_headers.contains(layout.model)) files.erase(kMetadataAttachment);
    write_model(finalize, layout, std::move(files), warnings);
  }
  std::vector<std::string> orphans;
  for (const Attachment* attachment : finalize.attachments()) {
    if (std::ranges::count(layouts, attachment->model, &ModelLayout::model) > 0) continue;
    orphans.push_back(std::string(attachment->model) + "/" + attachment->name);
  }
  if (!orphans.empty()) warnings.warn("the export leaves out the files of models with no weights: " + list_of(orphans));
}

void SideFileWriter::take_from_base(SideFiles& files, const std::string& model, Warnings& warnings) const {
  const std::vector<std::string> set_aside = set_rivals_aside(files, of_base_);
  std::vector<std::string> added;
  std::vector<std::string> replaced;
  for (const auto& [name, contents] : of_base_) {
    const auto [own, is_new] = files.try_emplace(name, contents);
    if (is_new) added.push_back(name);
    // An attached config, for one, describes the model as it was trained.
    if (own->second == contents || part_of(name) == Part::config || part_of(name) == Part::other) continue;
    own->second = contents;
    replaced.push_back(name);
  }
  const auto warn = [&](const std::string& what, const std::vector<std::string>& names, const std::string& remedy) {
    if (names.empty()) return;
    warnings.warn("the export of the model '" + model + "' " + what + " " + base_model_ + ": " + list_of(names) +
                  remedy);
  };
  const std::string remedy =
      ". To keep its own tokenizer or processor, name a folder with it in the option of that name.";
  warn("adds these files of", added, "");
  warn("has these files replaced by those of", replaced, remedy);
  warn("sets these files aside for those of", set_aside, remedy);
}

void SideFileWriter::write_model(const Finalize& finalize, const ModelLayout& layout, SideFiles files,
                                 Warnings& warnings) const {
  if (files.contains(kMetadataAttachment)) {
    warnings.warn("the export has the header metadata of the model '" + layout.model + "' in " + kMetadataAttachment +
                  ", and not in its own headers. `cairn convert --plugin hf_export` makes one that has it there.");
  }
  take_from_base(files, layout.model, warnings);
  if (const std::vector<std::string> replaced = replace_parts(files, chosen_); !replaced.empty()) {
    warnings.warn("the options `tokenizer` and `processor` replace or leave out these files of the model '" +
                  layout.model + "': " + list_of(replaced));
  }
  if (!files.contains(kConfigFile)) {
    host_.warn("the export of the model '" + layout.model +
               "' has no config.json, which transformers needs; attach one to the model");
  }
  for (const auto& [name, contents] : files) {
    if (is_name_of_exported_weights(name) || is_compressed_safetensors(name)) {
      warnings.warn("the export leaves out the attachment '" + name + "', which would be taken for weights; rename it");
    } else {
      finalize.sink().write(layout.folder + name,
                            name == kConfigFile ? true_config(host_, finalize.catalog(), layout, contents) : contents);
    }
  }
}

void report_side_files(const Open& open, const Folders& folders, const std::set<std::string>& weight_files) {
  for (const std::string& file : open.source().list()) {
    if (weight_files.contains(plain_name(file).value_or(file))) continue;
    for (const auto& [model, folder] : folders) {
      if (!file.starts_with(folder)) continue;
      const std::string name = file.substr(folder.size());
      // A manifest lists just what was meant to be there.
      const bool belongs = open.catalog() || kind_of_file(name) == FileKind::side_file;
      if (belongs && !is_hosts_name(name)) open.add_attachment(model, name, file);
    }
  }
}

}  // namespace cairn::plugin::hf_export
