#include "checkpoint/named_weights.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "base/shell_word.h"
#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"
#include "checkpoint/side_files.h"

namespace cairn {
namespace {

constexpr const char* kWeightsKey = "transformers_weights";

/// Nothing if it lacks the key, or cannot be read.
std::optional<std::string> config_with_key(const FolderReader& folder, const std::string& file) {
  try {
    if (folder.size(file) > kMaxJsonSize) return std::nullopt;
    std::string text = folder.read_all(file);
    return text.find(kWeightsKey) == std::string::npos ? std::nullopt : std::optional(std::move(text));
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Within `folder`. Empty if the config names none.
std::string weights_named_by(const FolderReader& folder, const std::string& config) {
  const std::optional<std::string> text = config_with_key(folder, config);
  if (!text) return {};
  try {
    return (Path(config).parent_path() / parse_json(*text).at(kWeightsKey).get<std::string>()).lexically_normal();
  } catch (const std::exception&) {
    return {};
  }
}

/// The file or index that an export's tensors are read from, by its plain name.
std::string recorded_weights(const FolderReader& folder, const Path& model_folder) {
  std::vector<std::string> files;
  for (const Path name : folder.names()) {
    if (name.parent_path() == model_folder) files.push_back(name.filename());
  }
  const auto weights = weights_by_variant(files, false);
  return model_folder / (weights.empty() ? "model.safetensors.index.json" : weights.begin()->second);
}

}  // namespace

bool is_config_file(const std::string& name) { return Path(name).filename() == "config.json"; }

bool may_name_weights(const FolderReader& folder) {
  return std::ranges::any_of(folder.names(), [&](const std::string& name) {
    return is_config_file(name) && config_with_key(folder, name).has_value();
  });
}

void require_recorded_weights(const Checkpoint& source) {
  if (!source.manifest() || source.resumable()) return;
  // As transformers sees it, with any edits. Reading a file here does not count as carrying it over.
  const FolderReader folder = source.folder().as_on_disk();
  for (const SideFile& config : side_files_of(source)) {
    if (config.name != "config.json") continue;
    const std::string named = weights_named_by(folder, config.file);
    const std::string recorded = recorded_weights(source.folder(), Path(config.file).parent_path());
    if (named == recorded || !is_inner_name(named) || !folder.size(named)) continue;
    const std::string accept = fmt::format(" and run `cairn verify {} --accept {}`", shell_word(source.path().string()),
                                           shell_word(config.file));
    fail(Kind::usage,
         "{} has transformers load {}, but the weights that Cairn wrote there are {}. To use {}, delete {} in a copy "
         "of the folder. To use Cairn's, remove `{}` from that config{}.",
         (source.path() / config.file).string(), named, recorded, named, kManifestName, kWeightsKey,
         config.is_added ? "" : accept);
  }
}

}  // namespace cairn
