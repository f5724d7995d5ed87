#include "repository/bucket/bucket_listing.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "manifest/markers.h"
#include "plugin/folder_tables.h"
#include "repository/layout.h"

namespace cairn {
namespace {

/// The most folders that one refresh looks at because they may have changed under their name.
constexpr size_t kMostDoubtful = 64;

bool is_same_listing(const std::optional<Listed>& a, const std::optional<Listed>& b) {
  if (!a || !b) return !a && !b;
  return a->mark == b->mark &&
         (a->summary && b->summary ? is_same_commit(*a->summary, *b->summary) : a->summary == b->summary);
}

}  // namespace

BucketListing::BucketListing(Bucket& bucket, const Path& root, bool with_subfolders, ReadSummary read)
    : bucket_(bucket), root_(normal_path(root)), with_subfolders_(with_subfolders), read_(std::move(read)) {}

BucketListing::Glance BucketListing::glance_at(const Path& folder) const {
  Glance glance;
  for (auto& [name, object] : bucket_.find(folder, {})) {
    glance.is_empty = false;
    if (object && name == kManifestName) glance.manifest = object;
    if (object && name == kMarkName) glance.mark = object;
    if (object && name == kClaimName) glance.has_claim = true;
    if (!object && name == kHostFolder) glance.has_host_folder = true;
    if (!object && is_inner_name(name)) glance.folders.push_back(std::move(name));
  }
  return glance;
}

std::optional<Listed> BucketListing::read_checkpoint(const Path& folder, bool in_subfolder,
                                                     const Glance& glance) const {
  const bool is_one = glance.manifest ? !has_tombstone(bucket_, folder, glance.manifest->size)
                                      : !glance.has_claim && glance.has_host_folder && is_checkpoint(bucket_, folder);
  if (!is_one) return std::nullopt;
  Listed listed{folder, folder, in_subfolder};
  read_listed_summary(bucket_, listed, read_);
  if (glance.mark) listed.mark = read_mark(bucket_, folder);
  return listed;
}

BucketListing::Known BucketListing::examine(const Path& folder, bool in_subfolder) const {
  Known found{glance_at(folder)};
  if (found.glance.is_empty) return found;
  if (const auto known = known_.find(folder); known != known_.end() && known->second.glance == found.glance) {
    found.listed = known->second.listed;
    return found;
  }
  while (true) {
    try {
      found.listed = read_checkpoint(folder, in_subfolder, found.glance);
      if (!found.listed || found.listed->summary) return found;
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged || glance_at(folder) == found.glance) throw;
    }
    // What seems damaged may be one that a running job has begun to remove since the glance.
    Glance again = glance_at(folder);
    if (again == found.glance) return found;
    found = {std::move(again)};
  }
}

void BucketListing::remember(const Path& folder, Known found) {
  Known& known = known_[folder];
  has_news_ = has_news_ || !is_same_listing(known.listed, found.listed);
  known = std::move(found);
  if (known.glance.is_empty) known_.erase(folder);
}

/// In an upload of a folder, a checkpoint that a crash had left aside for one that never came is the one that counts.
void BucketListing::add_visible(const Path& parent, const std::vector<std::string>& names, std::vector<Path>& folders) {
  for (const std::string& name : names) {
    const bool counts =
        name.starts_with(kReplacedPrefix) && !std::ranges::binary_search(names, name.substr(kReplacedPrefix.size()));
    (counts || !is_hidden_name(name) ? folders : hidden_).push_back(parent / name);
  }
}

void BucketListing::visit(const std::vector<Path>& folders, bool in_subfolder, const OnUnreadable& on_unreadable) {
  std::vector<Path> due;
  for (const Path& folder : folders) {
    const auto known = known_.find(folder);
    const bool is_current =
        known != known_.end() && !known->second.is_due && (in_subfolder || !known->second.may_be_a_stream());
    if (is_current) {
      known->second.is_seen = true;
    } else {
      due.push_back(folder);
    }
  }
  std::vector<Known> found(due.size());
  std::vector<std::optional<Error>> failures(due.size());
  ThreadPool::network().for_each(due.size(), [&](size_t i) {
    try {
      found[i] = examine(due[i], in_subfolder);
    } catch (const Error& error) {
      failures[i] = error;
    }
  });
  for (size_t i = 0; i < due.size(); ++i) {
    failures[i] ? on_unreadable(due[i], *failures[i]) : remember(due[i], std::move(found[i]));
  }
}

void BucketListing::pick_those_due() {
  std::vector<Known*> settled;
  std::vector<Known*> doubtful;
  for (auto& [url, known] : known_) {
    const bool is_a_runs = known.listed && known.listed->summary && !known.listed->summary->stream.empty();
    const bool is_set_aside = known.listed ? known.glance.mark.has_value() : known.glance.manifest.has_value();
    (is_a_runs || is_set_aside ? settled : doubtful).push_back(&known);
    known.is_seen = false;
  }
  ++turn_;
  if (!settled.empty()) settled[turn_ % settled.size()]->is_due = true;
  for (size_t i = 0; i < std::min(kMostDoubtful, doubtful.size()); ++i) {
    doubtful[((turn_ * kMostDoubtful) + i) % doubtful.size()]->is_due = true;
  }
}

bool BucketListing::refresh(const OnUnreadable& on_unreadable) {
  pick_those_due();
  hidden_.clear();
  std::vector<Path> top;
  add_visible(root_, glance_at(root_).folders, top);
  visit(top, false, on_unreadable);
  if (with_subfolders_) {
    std::vector<Path> below;
    for (const Path& folder : top) {
      const auto known = known_.find(folder);
      if (known == known_.end() || !known->second.is_seen || !known->second.may_be_a_stream()) continue;
      add_visible(folder, known->second.glance.folders, below);
    }
    visit(below, true, on_unreadable);
  }
  std::erase_if(known_, [&](const auto& one) {
    has_news_ = has_news_ || (!one.second.is_seen && one.second.listed);
    return !one.second.is_seen;
  });
  if (has_news_) sort_all();
  return std::exchange(has_news_, false);
}

void BucketListing::sort_all() {
  all_.clear();
  for (const auto& [url, known] : known_) {
    if (known.listed) all_.push_back(*known.listed);
  }
  std::ranges::sort(all_, is_older);
}

void BucketListing::look_later(const Path& folder) {
  if (const auto known = known_.find(folder); known != known_.end()) known->second.is_due = true;
}

void BucketListing::look_now(const Path& folder) { remember(folder, examine(folder, true)); }

std::vector<Path> BucketListing::claimed() const {
  std::vector<Path> folders;
  for (const auto& [url, known] : known_) {
    if (known.glance.has_claim) folders.emplace_back(url);
  }
  return folders;
}

std::optional<Listed> BucketListing::newest_named(const Path& path) const {
  std::optional<Listed> newest;
  // "/" is the character after ".".
  const auto end = known_.lower_bound(path.string() + "/");
  for (auto known = known_.lower_bound(path); known != end; ++known) {
    const std::optional<Listed>& one = known->second.listed;
    if (!one || !one->mark.empty() || !is_name_or_numbered(one->name(), path.filename())) continue;
    if (!newest || is_older(*newest, *one)) newest = one;
  }
  return newest;
}

void BucketListing::add(const Listed& checkpoint) {
  Known& known = known_[checkpoint.path];
  if (known.listed) erase_listed(all_, checkpoint.path);
  known.listed = checkpoint;
  insert_listed(all_, checkpoint);
}

void BucketListing::erase(const Path& checkpoint) {
  if (known_.erase(checkpoint) > 0) erase_listed(all_, checkpoint);
}

}  // namespace cairn
