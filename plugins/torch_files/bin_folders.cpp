#include "torch_files/bin_folders.h"

#include <map>

#include "cairn/model_files.hpp"
#include "model_folder/folder_contents.h"
#include "model_folder/weight_map.h"
#include "torch_files/saved_file.h"

namespace cairn::plugin::torch_files {
namespace {

/// From each variant to its single file or index. The plain weights have an empty variant.
using Variants = std::map<std::string, std::string>;

Variants variants_in(const Source& source, const std::string& folder, const std::vector<std::string>& listed) {
  std::vector<std::string> names;
  for (const std::string& file : listed) {
    if (file.starts_with(folder)) names.push_back(file.substr(folder.size()));
  }
  // Weights that are links to elsewhere are not listed until they have been read, so the plain names are asked for.
  for (const UsualName& name : usual_names()) {
    if (!name.is_pickle || !source.find(folder + name.file())) continue;
    names.push_back(name.file());
    break;
  }
  return weights_by_variant(names, true);
}

std::map<std::string, Variants> variants_by_folder(const Source& source) {
  const std::vector<std::string> listed = source.list();
  if (Variants own = variants_in(source, "", listed); !own.empty()) return {{"", std::move(own)}};
  if (!source.find(kPipelineIndex)) return {};
  std::set<std::string> folders;
  for (const std::string& file : listed) folders.insert(file.substr(0, file.find('/') + 1));
  std::map<std::string, Variants> parts;
  for (const std::string& folder : folders) {
    if (Variants variants = variants_in(source, folder, listed); !variants.empty()) parts[folder] = std::move(variants);
  }
  return parts;
}

[[noreturn]] void ask_for_variant(const Source& source, const std::string& problem,
                                  const std::map<std::string, Variants>& folders) {
  std::set<std::string> choices;
  for (const auto& [folder, variants] : folders) {
    for (const auto& [variant, name] : variants) choices.insert(source.path() + (variant.empty() ? "" : "#" + variant));
  }
  std::string text = source.path() + " " + problem + "; write one of these:";
  for (const std::string& choice : choices) text.append(" ").append(choice);
  throw Error(CAIRN_INVALID, text);
}

}  // namespace

bool is_bin_index(const std::string& file) { return is_weights_index(file) && file.find(".bin.") != std::string::npos; }

bool has_bin_weights(const Source& source) { return !variants_by_folder(source).empty(); }

std::vector<BinWeights> find_bin_weights(const Source& source) {
  const std::map<std::string, Variants> folders = variants_by_folder(source);
  const std::string wanted = source.part();
  bool has_wanted = wanted.empty();
  std::vector<BinWeights> found;
  for (const auto& [folder, variants] : folders) {
    has_wanted = has_wanted || variants.contains(wanted);
    // A part of a pipeline that lacks the variant has its plain weights read, as in diffusers.
    const auto chosen = variants.contains(wanted) ? variants.find(wanted) : variants.begin();
    if (chosen->first != wanted && !chosen->first.empty() && variants.size() > 1) {
      ask_for_variant(source, "has several variants of its weights", folders);
    }
    found.push_back({folder.empty() ? kDefaultModel : folder.substr(0, folder.size() - 1), folder, chosen->second});
  }
  if (has_wanted || found.empty()) return found;
  refuse_subfolder_as_variant(source);
  ask_for_variant(source, "has no variant '" + wanted + "'", folders);
}

Value& read_bin_shards(const Source& source, const std::string& index, Values& values, std::set<std::string>& files) {
  const WeightMap listed = read_weight_map(source, index);
  std::set<std::string> shards;
  for (const auto& [key, file] : listed) shards.insert(file);

  const auto damage = [&](const std::string& shard, const std::string& problem) {
    return Error(CAIRN_DAMAGED, "the shard " + source.path(shard) + " " + problem + ", though " + index +
                                    " lists it; download or copy the folder again");
  };
  Value& merged = *values.add({.kind = Kind::dict, .origin = Origin::module, .text = "dict"});
  std::set<std::string_view> keys;
  for (const std::string& file : shards) {
    if (!source.find(file)) throw damage(file, "is missing");
    const Value& shard = read_saved_file(source, file, values);
    if (shard.kind != Kind::dict) continue;
    // As in transformers, a tensor that the index does not list is taken too.
    for (size_t i = 0; i < shard.items.size(); i += 2) {
      const auto home = listed.find(std::string(shard.items[i]->text));
      if ((home != listed.end() && home->second != file) || !keys.insert(shard.items[i]->text).second) continue;
      merged.items.insert(merged.items.end(), {shard.items[i], shard.items[i + 1]});
    }
  }
  for (const auto& [key, file] : listed) {
    if (!keys.contains(key)) throw damage(file, "lacks " + key);
  }
  files.merge(shards);
  return merged;
}

}  // namespace cairn::plugin::torch_files
