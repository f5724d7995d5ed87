#include "repository/folder/listing_cache.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "plugin/folder_tables.h"
#include "repository/layout.h"

namespace cairn {
namespace {

bool says_the_same(const Listed& a, const Listed& b) {
  if (a.real_path != b.real_path || a.mark != b.mark) return false;
  return a.summary && b.summary ? is_same_commit(*a.summary, *b.summary) : a.summary == b.summary;
}

}  // namespace

bool ListingCache::refresh() {
  check_next_statuses();
  ++refreshes_;
  size_t skipped = 0;
  std::unordered_map<std::string, Known> to_read;  // by path
  const auto names_to_read = [&](const Path& folder) {
    KnownByName& known = known_in(folder);
    std::vector<std::string> names;
    for (FileSystem::Entry& entry : disk_.entries(folder)) {
      const auto found = known.find(entry.name);
      if (found != known.end() && found->second.inode != 0 && found->second.inode == entry.inode) {
        found->second.seen_in = refreshes_;
        ++skipped;
      } else {
        const Path path = folder / entry.name;
        to_read[path] = {.inode = entry.inode, .manifest = manifest_status(path)};
        names.push_back(std::move(entry.name));
      }
    }
    std::ranges::sort(names);
    return names;
  };
  const std::vector<Listed> read = list_run(
      disk_, address_.path, [&](const Path& entry, const Error& error) { on_unreadable(entry, error); }, names_to_read);

  bool has_changed = std::exchange(was_outdated_, false) || skipped + read.size() != all_.size();
  for (const Listed& one : read) {
    Known& known = known_in(one.path.parent_path())[one.name()];
    has_changed = has_changed || !says_the_same(known.listed, one);
    const Known& before_reading = to_read.at(one.path);
    known = {one, one.in_place() ? before_reading.inode : 0, refreshes_, before_reading.manifest};
  }
  if (has_changed) keep_only_those_seen();
  return has_changed;
}

Store::Status ListingCache::manifest_status(const Path& checkpoint) {
  try {
    return disk_.status(checkpoint / kManifestName, Store::Links::follow);
  } catch (const Error&) {
    return {};  // reading the manifest will tell what is wrong
  }
}

void ListingCache::check_next_statuses() {
  for (size_t count = std::min(kStatusChecks, all_.size()); count > 0; --count) {
    const Listed& one = all_[status_checks_++ % all_.size()];
    Known& known = known_in(one.path.parent_path()).at(one.name());
    if (known.inode != 0 && manifest_status(one.path) != known.manifest) known.inode = 0;
  }
}

void ListingCache::keep_only_those_seen() {
  all_.clear();
  for (auto& [folder, known] : known_) {
    std::erase_if(known, [&](const auto& one) { return one.second.seen_in != refreshes_; });
    for (const auto& [name, one] : known) all_.push_back(one.listed);
  }
  std::ranges::sort(all_, is_older);
}

void ListingCache::on_unreadable(const Path& entry, const Error& error) {
  const std::vector<Stream>& streams = address_.config.streams;
  const Path inner = entry.lexically_relative(address_.path);
  if (std::ranges::count(streams, inner.begin()->string(), &Stream::id) == 0) {
    return warn_once_(entry, fmt::format("ignoring {}: {}", entry.string(), error.what()));
  }
  const bool is_a_stream = !inner.has_parent_path();
  const bool has_a_checkpoints_name = std::ranges::count(streams, inner.filename().string(), &Stream::name) > 0;
  if (is_a_stream) fail(error.kind(), "cannot read the stream {}: {}", entry.string(), error.what());
  if (has_a_checkpoints_name) throw error;
  require_numbered(entry, error);
}

void ListingCache::read_again(const Path& checkpoint) {
  KnownByName& known = known_in(checkpoint.parent_path());
  if (const auto found = known.find(checkpoint.filename()); found != known.end()) found->second.inode = 0;
}

void ListingCache::compare_with(const Listed& found) {
  const KnownByName& known = known_in(found.path.parent_path());
  const auto listed = known.find(found.name());
  const bool agrees = listed == known.end() ? !found.summary : says_the_same(listed->second.listed, found);
  was_outdated_ = was_outdated_ || !agrees;
}

void ListingCache::add(const Listed& checkpoint) {
  erase(checkpoint.path);
  known_in(checkpoint.path.parent_path())[checkpoint.name()] = {checkpoint};
  insert_listed(all_, checkpoint);
}

void ListingCache::erase(const Path& checkpoint) {
  if (known_in(checkpoint.parent_path()).erase(checkpoint.filename()) > 0) erase_listed(all_, checkpoint);
}

}  // namespace cairn
