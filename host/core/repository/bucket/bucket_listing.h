#pragma once

#include <map>

#include "repository/listing.h"
#include "store/bucket.h"

namespace cairn {

/// The checkpoints below a URL. The first refresh makes two requests for each, side by side.
///
/// Later ones list only the names, and look again at few: those that were asked for, one other in turn, and those
/// that may change under their name, which are conversions and folders that are no checkpoints yet.
class BucketListing {
 public:
  BucketListing(Bucket& bucket, const Path& root, bool with_subfolders, ReadSummary read = read_summary);

  /// Oldest first.
  const std::vector<Listed>& all() const { return all_; }
  /// The folders that had a claim in them when they were last looked at.
  std::vector<Path> claimed() const;
  /// The hidden folders beside the checkpoints, as of the last refresh.
  const std::vector<Path>& hidden() const { return hidden_; }
  /// Whether anything lay below the URL when that was last looked at.
  bool has(const Path& folder) const { return known_.contains(folder); }
  /// The newest checkpoint without a mark that is at `path`, or has one of its numbered names.
  std::optional<Listed> newest_named(const Path& path) const;

  /// Gives whether others have changed anything since the last refresh.
  bool refresh(const OnUnreadable& on_unreadable);
  /// Has the next refresh look at this folder.
  void look_later(const Path& folder);
  /// Looks at a folder in a stream. If it has changed, the next refresh says so.
  void look_now(const Path& folder);

  // These two tell it of the job's own changes.

  void add(const Listed& checkpoint);
  void erase(const Path& checkpoint);

 private:
  /// What one request shows of a folder.
  struct Glance {
    std::optional<Bucket::Object> manifest;
    std::optional<Bucket::Object> mark;
    bool has_claim = false;
    bool has_host_folder = false;
    std::vector<std::string> folders;
    bool is_empty = true;

    bool operator==(const Glance&) const = default;
  };
  struct Known {
    Glance glance;
    std::optional<Listed> listed;
    bool is_due = false;
    bool is_seen = true;  ///< by the refresh that is under way

    bool may_be_a_stream() const { return !listed && !glance.manifest && !glance.has_claim; }
  };

  Glance glance_at(const Path& folder) const;
  std::optional<Listed> read_checkpoint(const Path& folder, bool in_subfolder, const Glance& glance) const;
  Known examine(const Path& folder, bool in_subfolder) const;
  void remember(const Path& folder, Known found);
  void add_visible(const Path& parent, const std::vector<std::string>& names, std::vector<Path>& folders);
  void visit(const std::vector<Path>& folders, bool in_subfolder, const OnUnreadable& on_unreadable);
  void pick_those_due();
  void sort_all();

  Bucket& bucket_;
  Path root_;
  bool with_subfolders_;
  ReadSummary read_;
  std::map<std::string, Known> known_;  ///< by URL
  std::vector<Listed> all_;
  std::vector<Path> hidden_;
  size_t turn_ = 0;
  bool has_news_ = false;
};

}  // namespace cairn
