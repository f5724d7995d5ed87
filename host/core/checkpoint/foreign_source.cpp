#include "checkpoint/foreign_source.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "cairn/model_files.hpp"
#include "plugin/folder_tables.h"
#include "plugin/plugin.h"
#include "repository/resolve.h"
#include "store/open_source.h"

namespace cairn {
namespace {

std::string why_no_plugin_reads(const FolderReader& folder) {
  const std::string& file = folder.source().file;
  std::string start(std::min<uint64_t>(folder.size(file).value_or(0), 64), ' ');
  const cairn_range range{0, start.size(), start.data()};
  folder.read(file, {&range, 1});
  if (start.empty()) return "it is empty. Save or download it again.";
  if (start.starts_with("version https://git-lfs")) return "it is only a Git LFS pointer. Run `git lfs pull`.";
  if (starts_with_any(lowercase(start), {"<!doctype html", "<html"})) {
    return "it is a web page, as a failed download leaves. Download the file itself.";
  }
  // Such a file starts with the length of its header, in eight bytes, and the header is a JSON object.
  if (start.size() > 8 && start[7] == '\0' && start[8] == '{' && !is_safetensors(file)) {
    return "it looks like safetensors, which Cairn knows by the name. Rename it to end in .safetensors.";
  }
  if (file == "config.json" || file == "adapter_config.json")
    return "it has no weights. Name the folder that it is in.";
  return fmt::format(
      "no plugin recognizes {}. Cairn's own read safetensors and the files of torch.save and torch::save; `cairn "
      "plugins` lists those that are installed.",
      start.starts_with("GGUF") ? "GGUF, its format" : "its format");
}

}  // namespace

FolderReader open_foreign_source(Store& store, const Path& path, OutsideLinks links, const IsKnown& passed_over) {
  const SourcePath source = split_source(store, path);
  refuse_piece_of_checkpoint(store, source);
  return open_source(store, source, links, passed_over);
}

std::shared_ptr<const Library> plugin_that_recognizes(PluginPath& plugins, const FolderReader& folder) {
  std::vector<std::string> names = plugins.names();
  std::ranges::stable_partition(names, [&](const std::string& name) { return plugins.is_loaded(name); });
  std::string failures;
  for (const std::string& name : names) {
    std::optional<Plugin> plugin;
    try {
      plugin.emplace(plugins.load(name));
    } catch (const Error& error) {
      log::debug("{}", error.what());
      if (!plugins.is_storage(name)) failures += fmt::format("\nThe plugin {} was not asked: {}", name, error.what());
      continue;
    }
    if (plugin->recognizes(folder)) return plugins.load(name);
  }
  const SourcePath& source = folder.source();
  if (!source.file.empty()) {
    fail(Kind::usage, "{} is no checkpoint: {}{}", source.without_part().string(), why_no_plugin_reads(folder),
         failures);
  }
  fail(Kind::usage, "{} is no checkpoint: it has no {}, and no plugin recognizes it as a model folder{}{}",
       source.folder.string(), kManifestName, source.part.empty() ? "" : " with the part '" + source.part + "'",
       failures);
}

}  // namespace cairn
