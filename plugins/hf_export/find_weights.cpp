#include "hf_export/find_weights.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>

#include "cairn/model_files.hpp"
#include "compression/compression.h"
#include "hf_export/config_json.h"
#include "hf_export/layout.h"
#include "hf_export/warnings.h"

namespace cairn::plugin::hf_export {
namespace {

constexpr const char* kOnlyModel = "default";

using Names = std::vector<std::string>;

/// One file for each variant of the first stem that has any. The plain one comes first.
Names usual_weights_among(const Names& files) {
  Names weights;
  for (const auto& [variant, file] : weights_by_variant(files, false)) weights.push_back(file);
  return weights;
}

Names bare_weights_among(const Names& files) {
  // Beside a model's shards, a file such as value_head.safetensors is not the model.
  const bool needs_index = std::ranges::any_of(files, is_usual_shard);
  std::set<std::string> weights;
  for (const std::string& file : files) {
    if (needs_index && !is_weights_index(file)) continue;
    const bool is_shard = file.find("-of-0") != std::string::npos;
    const bool is_nested = file.find('/') != std::string::npos;
    if (is_safetensors_or_index(file) && !is_shard && !is_nested && kind_of_file(file) != FileKind::trainer_state) {
      weights.emplace(without_compression(file));
    }
  }
  return {weights.begin(), weights.end()};
}

/// The files that have an equal claim to be the weights, so that only one is no question.
Names best_weights_among(const Names& files) {
  Names weights = usual_weights_among(files);
  if (weights.empty()) return bare_weights_among(files);
  if (WeightsName(weights.front()).variant().empty()) weights.resize(1);
  return weights;
}

/// Such a folder is for the plugin torch_files.
bool has_pytorch_weights(const Source& source) {
  const auto starts_as_pytorch_file = [&](const std::string& file) {
    std::string start(std::min<uint64_t>(source.size(file), 4), '\0');
    const Range range{0, start.size(), start.data()};
    source.read(file, {&range, 1});
    return start == "PK\x03\x04" || start == "\x80\x02\x8a\x0a";
  };
  const auto is_pytorch_file = [&](const std::string& file) {
    if (const size_t slash = file.find('/'); slash != std::string::npos) {
      const std::optional<UsualName> usual = parse_usual_name(std::string_view(file).substr(slash + 1));
      return usual && usual->is_pickle && usual->kind != UsualName::Kind::shard && source.find(kPipelineIndex);
    }
    if (file == "training_args.bin" || kind_of_file(file) == FileKind::trainer_state) return false;
    return ends_with_any(file, {".ckpt", ".distcp", ".pt", ".pth", ".pth.tar"}) || is_usual_name_of_weights(file) ||
           (ends_with_any(file, {".bin", ".pkl", ".tar"}) && starts_as_pytorch_file(file));
  };
  // The host lists no files that are hidden, or links to elsewhere.
  const auto is_there = [&](const UsualName& name) { return name.is_pickle && source.find(name.file()); };
  return std::ranges::any_of(usual_names(), is_there) || source.find(".metadata") ||
         std::ranges::any_of(source.list(), is_pytorch_file);
}

class WeightsFinder {
 public:
  WeightsFinder(const Source& source, bool has_manifest)
      : source_(source), has_manifest_(has_manifest), variant_(source.part()) {
    for (const std::string& file : source.list()) {
      const size_t start = file.find('/') + 1;
      files_[file.substr(0, start)].push_back(file.substr(start));
    }
  }

  Folders folders_with_weights() {
    Folders itself{{kOnlyModel, ""}};
    if (!source_.file().empty() || (has_usual_weights("") && !has_several_models(source_))) return itself;
    if (named_weights(source_, "")) return itself;
    const bool is_pipeline = source_.find(kPipelineIndex).has_value();
    Folders folders;
    if (is_pipeline || !source_.find(kConfigFile)) {
      for (const auto& [folder, files] : files_) {
        if (folder.empty() || !(has_usual_weights(folder) || stated_weights(folder))) continue;
        folders.emplace(folder.substr(0, folder.size() - 1), folder);
      }
    }
    // An export has subfolders only for several models. With one, the user named the wrong folder.
    if (folders.size() > (is_pipeline ? 0U : 1U)) return folders;
    return stated_weights("") || !bare_weights_among(files_[""]).empty() ? itself : Folders{};
  }

  Folders folders_for(const Catalog& catalog) {
    Folders folders = folders_of(catalog, false);
    if (folders.size() != 1 || !source_.find(kPipelineIndex) || has_usual_weights("")) return folders;
    const std::string part = folders.begin()->first + "/";
    return has_usual_weights(part) || stated_weights(part) ? folders_of(catalog, true) : folders;
  }

  FoundWeights weights_of(const std::string& model, const std::string& folder) {
    const std::optional<std::string> stated = stated_weights(folder);
    const auto found = [&](const std::string& file) {
      return FoundWeights{model, folder, folder + file, WeightsName(file)};
    };
    if (!source_.file().empty()) return found(std::string(without_compression(source_.file())));
    if (!variant_.empty()) {
      if (const std::optional<std::string> file = chosen_variant(folder)) return found(*file);
    }
    // What Cairn writes has its own names, and its config.json may have been edited since.
    if (const auto named = has_manifest_ ? std::nullopt : named_weights(source_, folder)) {
      if (has_tensor_file(source_, *named)) return {model, folder, *named, {}, true};
      throw Error(CAIRN_INVALID, source_.path(*named) + " is missing, though `transformers_weights` in config.json " +
                                     "names it; download it too, or remove that key to use " + kSingleFile);
    }
    if (const std::optional<std::string> file = existing(folder, {})) return found(*file);
    if (stated) return found(*stated);
    const Names weights = best_weights_among(files_in(folder));
    if (weights.size() > 1) ask_to_choose(folder, weights);
    // Opening it then reports an export's weights as missing.
    return found(weights.empty() ? kIndexFile : weights.front());
  }

  /// A part of a pipeline that lacks the variant has its plain weights read, as in diffusers, but one must have it.
  void require_variant(const std::vector<FoundWeights>& found) {
    const auto has_it = [&](const FoundWeights& weights) { return weights.name.variant() == variant_; };
    if (variant_.empty() || std::ranges::any_of(found, has_it)) return;
    refuse_subfolder_as_variant(source_);
    const std::string where = source_.file().empty() ? source_.path() : source_.path(source_.file());
    std::set<std::string> variants;
    for (const FoundWeights& weights : found) {
      for (const std::string& file : usual_weights_among(files_in(weights.folder))) {
        variants.insert(WeightsName(file).variant());
      }
    }
    variants.erase("");
    throw Error(CAIRN_INVALID,
                where + " has no variant '" + variant_ + "'; leave out #" + variant_ +
                    (variants.empty() || !source_.file().empty()
                         ? ""
                         : ", or choose one that it has: " + list_names({variants.begin(), variants.end()})));
  }

 private:
  /// The single file of this name, or else its index.
  std::optional<std::string> existing(const std::string& folder, const WeightsName& name) const {
    if (has_tensor_file(source_, folder + name.single_file())) return name.single_file();
    return source_.find(folder + name.index_file()) ? std::optional(name.index_file()) : std::nullopt;
  }

  /// Weights that are links to elsewhere are not listed until they have been read, so the likely names are asked for.
  Names files_in(const std::string& folder) {
    Names files = files_[folder];
    for (const std::string_view stem : kUsualStems) {
      if (const auto file = existing(folder, WeightsName(UsualName{stem}.file()))) {
        files.push_back(*file);
        break;
      }
    }
    return files;
  }

  bool has_usual_weights(const std::string& folder) {
    return !usual_weights_among(files_[folder]).empty() || !usual_weights_among(files_in(folder)).empty() ||
           (!variant_.empty() && chosen_variant(folder));
  }

  std::optional<std::string> chosen_variant(const std::string& folder) {
    for (const std::string& file : usual_weights_among(files_[folder])) {
      if (WeightsName(file).variant() == variant_) return file;
    }
    if (variant_.find('/') != std::string::npos) return std::nullopt;
    for (const std::string_view stem : kUsualStems) {
      if (auto file = existing(folder, WeightsName(UsualName{stem, variant_}.file()))) return file;
    }
    return std::nullopt;
  }

  /// An export says which file is its weights if their name does not make that obvious.
  std::optional<std::string> stated_weights(const std::string& folder) {
    if (std::ranges::count(files_[folder], kWeightsNameAttachment) == 0) return std::nullopt;
    const auto name = WeightsName::decode(source_.contents(folder + kWeightsNameAttachment, kMaxJsonSize));
    return name ? existing(folder, *name) : std::nullopt;
  }

  [[noreturn]] void ask_to_choose(const std::string& folder, const Names& weights) const {
    const std::string variant = WeightsName(weights.front()).variant();
    const std::string choice =
        variant.empty() ? source_.path(folder + weights.front()) : source_.path() + "#" + variant;
    throw Error(CAIRN_INVALID, (folder.empty() ? source_.path() : source_.path(folder)) +
                                   " has several sets of weights; choose one, as in " + choice +
                                   ". They are: " + list_names(weights));
  }

  Source source_;
  bool has_manifest_;
  std::string variant_;
  std::map<std::string, Names> files_;  ///< by the folder that they lie in or below, which is at most one level deep
};

[[noreturn]] void explain_missing_weights(const Source& source) {
  const Names files = source.list();
  const auto shard = std::ranges::find_if(files, [](const std::string& file) {
    return is_safetensors(file) && file.find("-of-0") != std::string::npos && file.find('/') == std::string::npos;
  });
  if (shard != files.end()) {
    throw Error(CAIRN_INVALID, source.path() + " has shards such as " + *shard + ", but not their index; " +
                                   "download it too, or name one shard to read that alone");
  }
  // The host does not list such links.
  const std::string of_links =
      ". If a variant's files are links to elsewhere, name it, as in " + source.path() + "#fp16";
  if (source.find(kPipelineIndex)) {
    throw Error(CAIRN_INVALID,
                "no part of the pipeline " + source.path() + " has safetensors weights; download them too" + of_links);
  }
  throw Error(CAIRN_INVALID, source.path() + " has neither " + kSingleFile + " nor " + kIndexFile +
                                 "; download the model's weights too" + of_links);
}

}  // namespace

bool looks_like_model_folder(const Source& source) {
  if (!source.file().empty()) return is_safetensors_or_index(source.file());
  if (has_safetensors_weights(source)) return true;
  if (has_pytorch_weights(source)) return false;
  return source.find(kConfigFile) || source.find(kAdapterConfigFile) || source.find(kPipelineIndex) ||
         !find_folders(source).empty();
}

Folders find_folders(const Source& source) { return WeightsFinder(source, false).folders_with_weights(); }

std::vector<FoundWeights> find_weights(const Source& source, const std::optional<Catalog>& catalog) {
  WeightsFinder finder(source, catalog.has_value());
  std::vector<FoundWeights> found;
  for (const auto& [model, folder] : catalog ? finder.folders_for(*catalog) : finder.folders_with_weights()) {
    found.push_back(finder.weights_of(model, folder));
  }
  if (!catalog && found.empty()) explain_missing_weights(source);
  finder.require_variant(found);
  return found;
}

std::string warning_of_unread_parts(const Source& source, const std::vector<FoundWeights>& found) {
  if (found.empty() || found.front().folder.empty() || !source.find(kPipelineIndex)) return {};
  std::set<std::string> parts;
  for (const std::string& file : source.list()) {
    const size_t start = file.find('/') + 1;
    if (start == 0 || std::ranges::count(found, file.substr(0, start), &FoundWeights::folder) > 0) continue;
    if (parse_usual_name(std::string_view(file).substr(start))) parts.insert(file.substr(0, start - 1));
  }
  if (parts.empty()) return {};
  return "these parts of " + source.path() +
         " have only .bin weights, or shards with no index: " + list_names({parts.begin(), parts.end()}) +
         ". They are not read as models, so they are not listed or cast, " +
         "and their files are at most copied. To have one read, convert it alone, as in `cairn convert " +
         source.path(*parts.begin()) + " NEW --plugin hf_export --option compression=none`, and put the safetensors " +
         "files of NEW, with any index, into the part.";
}

bool is_obvious_choice(const std::string& weights, const std::vector<std::string>& files) {
  return best_weights_among(files) == Names{weights};
}

}  // namespace cairn::plugin::hf_export
