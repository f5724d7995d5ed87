#include "model_folder/folder_contents.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "cairn/model_files.hpp"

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

}  // namespace

bool has_safetensors_weights(const Source& source) {
  // Weights that are links to elsewhere are not listed until they have been read, so the plain names are asked for.
  const auto has_any = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return source.find(name).has_value(); });
  };
  if (has_any({"model.safetensors", "model.safetensors.index.json"})) return true;
  bool has_pickle = false;
  bool has_other = false;
  std::set<std::string_view> parts;
  const std::vector<std::string> files = source.list();
  for (const std::string_view file : files) {
    const size_t start = file.find('/') + 1;
    const bool is_usual = is_usual_name_of_weights(file.substr(start));
    if (!is_safetensors_or_index(file)) {
      has_pickle = has_pickle || (is_usual && start == 0);
    } else if (start > 0) {
      if (is_usual) parts.insert(file.substr(0, start));
    } else if (is_usual) {
      return true;
    } else {
      has_other = has_other || kind_of_file(file) != FileKind::trainer_state;
    }
  }
  if (has_any({"diffusion_pytorch_model.safetensors", "diffusion_pytorch_model.safetensors.index.json",
               "adapter_model.safetensors"})) {
    return true;
  }
  if (has_pickle || has_any({"pytorch_model.bin", "pytorch_model.bin.index.json"})) return false;
  return has_other || parts.size() > 1 || (parts.size() == 1 && has_any({kPipelineIndex}));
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
