#include "checkpoint/checkpoint.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "cairn/model_files.hpp"
#include "checkpoint/base.h"
#include "checkpoint/foreign_source.h"
#include "checkpoint/host_files.h"
#include "checkpoint/named_weights.h"

namespace cairn {
namespace {

bool may_be_unpacked_shards(const Manifest& manifest) {
  return manifest.plugin == "hf_export" && manifest.stream.empty() &&
         std::ranges::any_of(manifest.files, is_weights_index, &FileRecord::name) &&
         std::ranges::none_of(manifest.files, is_compressed_safetensors, &FileRecord::name);
}

/// When 1.0 unpacked a folder from elsewhere, it copied the shards whole, but recorded only what their index lists.
std::shared_ptr<const Catalog> whole_catalog(Store& store, PluginPath& plugins, const Path& path,
                                             const Manifest& manifest) {
  if (!may_be_unpacked_shards(manifest)) return manifest.catalog;
  // A config could name other weights, or have been edited.
  std::vector<FileRecord> records = manifest.files;
  std::erase_if(records, [](const FileRecord& record) { return is_config_file(record.name); });
  const FolderReader folder(store, path, records);
  const std::shared_ptr<const Library> library = plugins.load(manifest.plugin);
  try {
    const std::shared_ptr<const Catalog> found = Reader(library, folder, nullptr).catalog();
    const auto is_found = [&](const TensorInfo& info) { return found->find(info.model, info.key()).has_value(); };
    const bool has_more =
        found->size() > manifest.catalog->size() && std::ranges::all_of(manifest.catalog->entries(), is_found);
    return has_more ? found : manifest.catalog;
  } catch (const Error& error) {
    if (error.kind() == Kind::io) throw;
    // Damage is reported by whatever reads the file.
    if (error.kind() != Kind::damaged) {
      log::warning("only the tensors that the index of {} lists are read: {}", path.string(), error.what());
    }
    return manifest.catalog;
  }
}

}  // namespace

Checkpoint::Checkpoint(Store& store, PluginPath& plugins, const Path& path, OutsideLinks links,
                       const IsKnown& passed_over)
    : path_(path),
      manifest_(read_manifest_if_any(store, path)),
      folder_(manifest_ ? FolderReader(store, path, manifest_->files)
                        : open_foreign_source(store, path, links, passed_over)),
      unverified_(FolderReader::for_added_files(
          store, folder_.path(), links,
          [this](const std::string& name) { return name == kManifestName || folder_.is_recorded(name); })),
      base_(manifest_ && manifest_->base ? Base::of(store, plugins, path, *manifest_) : nullptr),
      reader_(manifest_ ? plugins.load(manifest_->plugin) : plugin_that_recognizes(plugins, folder_), folder_,
              manifest_ ? whole_catalog(store, plugins, path, *manifest_) : nullptr, base_.get()) {}

Checkpoint::~Checkpoint() = default;

std::vector<Reader::AttachmentFile> Checkpoint::attachment_files() const {
  const std::vector<Reader::AttachmentFile> hosts = list_attachments(folder_);
  return hosts.empty() ? reader_.attachments() : hosts;
}

}  // namespace cairn
