#pragma once

#include <optional>

#include "manifest/manifest.h"
#include "plugin/reader.h"

namespace cairn {

class Base;

/// A checkpoint opened for reading, or a folder or file from elsewhere that some plugin recognizes.
class Checkpoint {
 public:
  /// `path` is as resolve_checkpoint gives it. In a folder from elsewhere, the plugin is not shown the files that
  /// `passed_over` picks.
  Checkpoint(Store& store, PluginPath& plugins, const Path& path, OutsideLinks links = OutsideLinks::model_files,
             const IsKnown& passed_over = {});
  ~Checkpoint();

  /// As it was named, so it may be a file or end in #PART. folder() has the pieces.
  const Path& path() const { return path_; }
  /// Nothing for a folder or file from elsewhere.
  const std::optional<Manifest>& manifest() const { return manifest_; }
  bool resumable() const { return manifest_ && manifest_->resumable; }
  const Catalog& catalog() const { return *reader_.catalog(); }
  const FolderReader& folder() const { return folder_; }
  /// The files that have no checksums: those that were added beside the manifest, or all if there is none.
  const FolderReader& unverified() const { return manifest_ ? unverified_ : folder_; }
  Reader& reader() { return reader_; }
  const Reader& reader() const { return reader_; }
  /// Null unless it is a delta.
  Base* base() { return base_.get(); }

  /// Where its attachments are: those that the host keeps, or else the plugin's. side_files.h reads them.
  std::vector<Reader::AttachmentFile> attachment_files() const;

 private:
  Path path_;
  std::optional<Manifest> manifest_;
  FolderReader folder_;
  FolderReader unverified_;
  std::unique_ptr<Base> base_;
  Reader reader_;
};

}  // namespace cairn
