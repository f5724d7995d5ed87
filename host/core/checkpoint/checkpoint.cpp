#include "checkpoint/checkpoint.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "checkpoint/base.h"
#include "checkpoint/host_files.h"

namespace cairn {
namespace {

std::shared_ptr<const Library> plugin_that_recognizes(PluginPath& plugins, const FolderReader& folder) {
  std::vector<std::string> names = plugins.names();
  std::ranges::stable_partition(names, [&](const std::string& name) { return plugins.is_loaded(name); });
  for (const std::string& name : names) {
    std::optional<Plugin> plugin;
    try {
      plugin.emplace(plugins.load(name));
    } catch (const Error& error) {
      log::debug("{}", error.what());
      continue;
    }
    if (plugin->recognizes(folder)) return plugins.load(name);
  }
  fail(Kind::usage, "{} is no checkpoint: it has no {}, and no plugin recognizes it as a model folder",
       folder.path().string(), kManifestName);
}

}  // namespace

Checkpoint::Checkpoint(Storage& storage, PluginPath& plugins, const Path& folder, OutsideLinks links)
    : manifest_(is_checkpoint(storage, folder) ? std::optional(read_manifest(storage, folder)) : std::nullopt),
      folder_(manifest_ ? FolderReader(storage, folder, manifest_->files) : FolderReader(storage, folder, links)),
      unverified_(storage, folder, links,
                  [this](const std::string& name) { return name == kManifestName || folder_.is_recorded(name); }),
      base_(manifest_ && manifest_->base ? Base::of(storage, plugins, folder, *manifest_) : nullptr),
      reader_(manifest_ ? plugins.load(manifest_->plugin) : plugin_that_recognizes(plugins, folder_), folder_,
              manifest_ ? manifest_->catalog : nullptr, base_.get()) {}

Checkpoint::~Checkpoint() = default;

std::vector<Reader::AttachmentFile> Checkpoint::attachment_files() const {
  const std::vector<Reader::AttachmentFile> hosts = list_attachments(folder_);
  return hosts.empty() ? reader_.attachments() : hosts;
}

}  // namespace cairn
