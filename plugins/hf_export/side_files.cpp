#include "hf_export/side_files.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"
#include "hf_export/config_json.h"
#include "hf_export/find_weights.h"
#include "hf_export/header_metadata.h"

namespace cairn::plugin::hf_export {
namespace {

/// What a side file is part of. The files of one component belong together, and must all come from one folder.
enum class Component : uint8_t { config, generation, tokenizer, processor, other };

Component component_of(const std::string& name) {
  if (name == kConfigFile) return Component::config;
  if (name == "generation_config.json") return Component::generation;
  if (is_processor_file(name)) return Component::processor;
  return is_tokenizer_file(name) ? Component::tokenizer : Component::other;
}

/// Whether it only adds to a tokenizer or processor, and so would not be loaded in place of another folder's.
bool is_supplement(const std::string& name) {
  return starts_with_any(name, {"added_tokens.", "additional_chat_templates/", "chat_template.", "normalizer.json",
                                "special_tokens_map."});
}

bool has_component(const SideFiles& files, Component component) {
  return std::ranges::any_of(files, [&](const auto& file) { return component_of(file.first) == component; });
}

bool has_same(const SideFiles& files, const SideFiles::value_type& file) {
  const auto found = files.find(file.first);
  return found != files.end() && found->second == file.second;
}

/// Replaces each component of `files` that `from` has too. Returns the names of the files that are lost or changed.
std::vector<std::string> replace_components(SideFiles& files, const SideFiles& from) {
  std::vector<std::string> replaced;
  for (const auto& file : files) {
    if (has_component(from, component_of(file.first)) && !has_same(from, file)) replaced.push_back(file.first);
  }
  for (const std::string& name : replaced) files.erase(name);
  files.insert(from.begin(), from.end());
  return replaced;
}

/// Moves the files that a loader could prefer to the base's, or mix with them, to a subfolder. Gives their new names.
std::vector<std::string> move_conflicting_files(SideFiles& files, const SideFiles& base) {
  std::set<Component> differing;
  for (const auto& file : base) {
    if (!is_supplement(file.first) && !has_same(files, file)) differing.insert(component_of(file.first));
  }
  std::vector<std::string> names;
  for (const auto& [name, contents] : files) {
    const Component component = component_of(name);
    if (component != Component::other && differing.contains(component) && !base.contains(name) &&
        !is_supplement(name)) {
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

/// Whether a side file of this name would clash with the weights, or be a stale copy of them.
bool would_be_taken_for_weights(const std::string& file, const WeightsName& weights) {
  if (is_name_of_exported_weights(file) || is_compressed_safetensors(file)) return true;
  if (weights.is_default()) return false;
  const std::optional<UsualName> usual = parse_usual_name(file);
  return (usual && usual->stem == weights.stem()) || file == weights.single_file() || file == weights.index_file() ||
         (is_safetensors(file) && file.starts_with(weights.shard_stem() + "-0"));
}

/// Reads the files of the component `only` from a folder. Without `only`, it reads all that an export takes from a base
/// model. It adds a warning to `omissions` for the files that it leaves, but not for those of other components.
SideFiles side_files_in(Host host, const std::string& folder, std::optional<Component> only,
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
      const Component component = component_of(name);
      if (component != Component::other) {
        if (!only || component == *only) files[name] = source.contents(name, kMaxJsonSize);
        continue;
      }
      const uint64_t size = source.size(name);
      // A config or an index can give the base's own weights any name.
      const bool may_be_weights =
          name.find('/') == std::string::npos && (is_safetensors(name) || is_weights_index(name));
      // With this file, transformers would look for the adapter's weights, which are not taken.
      const bool is_of_weights = may_be_weights || name == kAdapterConfigFile || name == kWeightsNameAttachment;
      if (takes_others && !is_of_weights && size <= kMaxJsonSize && other_bytes + size <= kMaxSideFilesSize) {
        files[name] = source.contents(name, kMaxJsonSize);
        other_bytes += size;
      } else if (takes_others || only) {
        left_out.push_back(name);
      }
    }
  });
  if (!left_out.empty())
    omissions.push_back("the export takes none of these from " + folder + ": " + list_names(left_out));
  return files;
}

}  // namespace

SideFileWriter::SideFileWriter(Host host, const std::string& base_model, const std::string& tokenizer,
                               const std::string& processor)
    : host_(host), base_model_(base_model) {
  if (!base_model.empty()) base_files_ = side_files_in(host, base_model, std::nullopt, omissions_);
  const auto take = [&](const std::string& option, const std::string& folder, Component component,
                        const std::string& example) {
    if (folder.empty()) return;
    SideFiles files = side_files_in(host, folder, component, omissions_);
    if (files.empty()) {
      throw Error(CAIRN_INVALID,
                  "the option `" + option + "` names " + folder + ", which has no " + example + " or the like");
    }
    option_files_.merge(files);
    std::erase_if(base_files_, [&](const auto& file) { return component_of(file.first) == component; });
  };
  take("tokenizer", tokenizer, Component::tokenizer, "tokenizer.json");
  take("processor", processor, Component::processor, "preprocessor_config.json");
}

void SideFileWriter::write(const Finalize& finalize, const std::vector<ModelLayout>& layouts,
                           const MetadataByModel& in_headers, bool is_pipeline, Warnings& warnings) const {
  const ExportTraits traits(finalize.attachments());
  for (const std::string& omission : omissions_) warnings.warn(omission);
  for (const ModelLayout& layout : layouts) {
    SideFiles files;
    for (const Attachment* attachment : finalize.attachments()) {
      if (attachment->model == layout.model) files[attachment->name] = contents_of(*attachment);
    }
    if (in_headers.contains(layout.model)) files.erase(kMetadataAttachment);
    write_model(finalize, layout, traits.of(layout.model), std::move(files), warnings);
  }
  std::vector<std::string> orphans;
  for (const Attachment* attachment : finalize.attachments()) {
    if (std::ranges::count(layouts, attachment->model, &ModelLayout::model) > 0) continue;
    const std::string name = attachment->name;
    const auto is_its_folder = [&](const ModelLayout& layout) { return (name + "/").starts_with(layout.folder); };
    const bool is_of_pipeline = is_pipeline && std::string_view(attachment->model) == kPipelineModel;
    if (is_of_pipeline && std::ranges::none_of(layouts, is_its_folder) && !is_name_of_exported_weights(name)) {
      finalize.sink().write(name, contents_of(*attachment));
    } else {
      orphans.push_back(std::string(attachment->model) + "/" + name);
    }
  }
  if (!orphans.empty())
    warnings.warn("the export leaves out the files of models with no weights: " + list_names(orphans));
}

void SideFileWriter::take_from_base(SideFiles& files, const std::string& model, Warnings& warnings) const {
  const std::vector<std::string> moved = move_conflicting_files(files, base_files_);
  std::vector<std::string> added;
  std::vector<std::string> replaced;
  for (const auto& [name, contents] : base_files_) {
    const auto [own, is_new] = files.try_emplace(name, contents);
    if (is_new) added.push_back(name);
    // An attached config, for one, describes the model as it was trained.
    if (own->second == contents || component_of(name) == Component::config || component_of(name) == Component::other)
      continue;
    own->second = contents;
    replaced.push_back(name);
  }
  const auto warn = [&](const std::string& what, const std::vector<std::string>& names, const std::string& remedy) {
    if (names.empty()) return;
    warnings.warn("the export of the model '" + model + "' " + what + " " + base_model_ + ": " + list_names(names) +
                  remedy);
  };
  const std::string remedy =
      ". To keep its own tokenizer or processor, name a folder with it in the option of that name.";
  warn("adds these files of", added, "");
  warn("has these files replaced by those of", replaced, remedy);
  warn("sets these files aside for those of", moved, remedy);
}

void SideFileWriter::write_model(const Finalize& finalize, const ModelLayout& layout, const ModelTraits& traits,
                                 SideFiles files, Warnings& warnings) const {
  if (files.contains(kMetadataAttachment)) {
    warnings.warn("the export has the header metadata of the model '" + layout.model + "' in " + kMetadataAttachment +
                  ", and not in its own headers. `cairn convert --plugin hf_export` makes one that has it there.");
  }
  take_from_base(files, layout.model, warnings);
  if (const std::vector<std::string> replaced = replace_components(files, option_files_); !replaced.empty()) {
    warnings.warn("the options `tokenizer` and `processor` replace or leave out these files of the model '" +
                  layout.model + "': " + list_names(replaced));
  }
  if (layout.name.stem() == "model" && !files.contains(kConfigFile)) {
    host_.warn("the export of the model '" + layout.model +
               "' has no config.json, which transformers needs; attach one to the model, or name a folder that has one "
               "in the option base_model");
  }
  files.erase(kWeightsNameAttachment);
  std::vector<std::string> written{layout.weights_file()};
  for (const auto& [name, contents] : files) {
    if (would_be_taken_for_weights(name, layout.name)) {
      warnings.warn("the export leaves out the attachment '" + name + "', which would be taken for weights; rename it");
      continue;
    }
    finalize.sink().write(layout.folder + name, name == kConfigFile
                                                    ? corrected_config(host_, finalize.catalog(), layout, contents)
                                                    : contents);
    written.push_back(name);
  }

  const WeightsName implied = traits.implied_name(finalize.catalog(), layout.model);
  const bool is_unexpected = layout.name.is_default() && !implied.is_default();
  if (is_unexpected && !traits.stated_name) {
    warnings.warn("the library of the model '" + layout.model + "' looks for " + implied.single_file() +
                  ", but a run's export has " + kSingleFile +
                  ". `cairn convert --plugin hf_export` makes one with that name.");
  } else if (is_unexpected || !is_obvious_choice(layout.weights_file(), written)) {
    finalize.sink().write(layout.folder + kWeightsNameAttachment, layout.name.encode());
  }
}

}  // namespace cairn::plugin::hf_export
