#include "model_folder/folder_contents.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"
#include "json/json.h"

namespace cairn::plugin {
namespace {

bool is_reserved_by_host(const std::string& name) {
  const std::string first = name.substr(0, name.find('/'));
  return first == "cairn" || first == "cairn.json";
}

/// The stems of those of `files` that lie in `folder` and have usual names.
std::set<std::string> stems_in(const std::string& folder, const std::set<std::string>& files) {
  std::set<std::string> stems;
  for (const std::string_view file : files) {
    if (!file.starts_with(folder)) continue;
    if (const std::optional<UsualName> usual = parse_usual_name(file.substr(folder.size()))) stems.emplace(usual->stem);
  }
  return stems;
}

bool is_side_file(const std::string& name, const std::set<std::string>& stems_read) {
  const std::optional<UsualName> usual = parse_usual_name(name);
  return kind_of_file(name) == FileKind::side_file && !(usual && stems_read.contains(std::string(usual->stem)));
}

/// The best of the folder's own weights, in any variant unless one is given. The result points into the arguments.
std::optional<UsualName> best_usual_weights(const Source& source, const std::vector<std::string>& files,
                                            std::string_view variant = {}) {
  std::optional<UsualName> best;
  for (const std::string& file : files) {
    const std::optional<UsualName> usual = parse_usual_name(file);
    if (usual && (variant.empty() || usual->variant == variant) && (!best || usual->rank() < best->rank()))
      best = usual;
  }
  // Weights that are links to elsewhere are not listed until they have been read, so better names are asked for.
  for (const UsualName& name : usual_names(variant)) {
    if ((!best || name.rank() < best->rank()) && source.find(name.file())) return name;
  }
  return best;
}

bool has_plain_safetensors(const Source& source, const std::string& folder) {
  return source.find(folder + "model.safetensors") || source.find(folder + "model.safetensors.index.json");
}

/// Whether config.json has `transformers_weights`, which wins over any name.
bool config_names_weights(const Source& source, const std::vector<std::string>& files) {
  constexpr const char* kKey = "transformers_weights";
  if (std::ranges::count(files, "config.json") == 0 || std::ranges::none_of(files, is_safetensors)) return false;
  const std::string config = source.contents("config.json", kMaxJsonSize);
  if (config.find(json_string(kKey)) == std::string::npos) return false;
  bool names_them = false;
  try {
    walk_json(config, "config.json", [&](const JsonPath& at, const JsonValue& value) {
      if (at.size() == 1 && at[0] == kKey && value.kind != JsonValue::kNull) names_them = true;
    });
  } catch (const Error&) {
    return true;  // hf_export says what is wrong with it
  }
  return names_them;
}

/// For a folder that has no weights of a usual name itself.
bool has_bare_file_or_parts(const Source& source, const std::vector<std::string>& files) {
  std::set<std::string_view> parts;
  for (const std::string_view file : files) {
    if (!is_safetensors_or_index(file)) continue;
    const size_t start = file.find('/') + 1;
    if (start == 0 && kind_of_file(file) != FileKind::trainer_state) return true;
    if (start > 0 && is_usual_name_of_weights(file.substr(start))) parts.insert(file.substr(0, start));
  }
  return parts.size() > 1 || (parts.size() == 1 && source.find(kPipelineIndex));
}

}  // namespace

bool has_safetensors_weights(const Source& source) {
  const std::string variant = source.part();
  if (variant.empty() && has_plain_safetensors(source, "")) return true;
  const std::vector<std::string> files = source.list();
  if (!variant.empty() && variant.find('/') == std::string::npos) {
    if (const std::optional<UsualName> chosen = best_usual_weights(source, files, variant)) return !chosen->is_pickle;
  }
  const std::optional<UsualName> best = best_usual_weights(source, files);
  if (best ? !best->is_pickle : has_bare_file_or_parts(source, files)) return true;
  return config_names_weights(source, files) || has_several_models(source);
}

bool has_several_models(const Source& source) {
  if (!source.part().empty() || source.find("config.json")) return false;
  const auto is_plain_model = [](const std::optional<UsualName>& usual) {
    return usual && usual->stem == "model" && usual->variant.empty() && usual->kind != UsualName::Kind::shard;
  };
  const std::vector<std::string> files = source.list();
  if (is_plain_model(best_usual_weights(source, files))) return false;
  std::map<std::string, bool> has_model;  // by subfolder
  for (const std::string_view file : files) {
    const size_t start = file.find('/') + 1;
    if (start == 0) continue;
    has_model[std::string(file.substr(0, start))] |=
        is_safetensors(file) && is_plain_model(parse_usual_name(file.substr(start)));
  }
  return has_model.size() > 1 && std::ranges::count_if(has_model, [&](const auto& folder) {
                                   return folder.second || has_plain_safetensors(source, folder.first);
                                 }) > 1;
}

void refuse_subfolder_as_variant(const Source& source) {
  const std::string part = source.part();
  if (std::ranges::none_of(source.list(), [&](const std::string& file) { return file.starts_with(part + "/"); }))
    return;
  throw Error(CAIRN_INVALID, "#" + part + " chooses a variant of the weights, and " + source.path() +
                                 " has none of that name; for its subfolder, name " + source.path(part));
}

void report_side_files(const Open& open, const Folders& folders, const std::set<std::string>& weight_files) {
  const std::vector<std::string> files = open.source().list();
  std::map<std::string, std::string> models;  // by folder
  for (const auto& [model, folder] : folders) models.emplace(folder, model);
  if (std::ranges::count(files, kPipelineIndex) > 0) models.emplace("", kPipelineModel);
  std::map<std::string, std::set<std::string>> stems;  // by folder
  for (const auto& [folder, model] : models) stems.emplace(folder, stems_in(folder, weight_files));

  for (const std::string& file : files) {
    if (weight_files.contains(std::string(without_compression(file)))) continue;
    auto owner = models.find(file.substr(0, file.find('/') + 1));
    if (owner == models.end()) owner = models.find("");
    if (owner == models.end()) continue;
    const auto& [folder, model] = *owner;
    const std::string name = file.substr(folder.size());
    // With a manifest, every listed file was put there on purpose, whatever its name.
    const bool belongs = open.catalog() || is_side_file(name, stems.at(folder));
    if (belongs && !is_reserved_by_host(name)) open.add_attachment(model, name, file);
  }
}

}  // namespace cairn::plugin
