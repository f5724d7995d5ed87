#include "repository/folder/listing_cache.h"

#include <algorithm>

namespace cairn {
namespace {

bool says_the_same(const Listed& a, const Listed& b) {
  if (a.real_path != b.real_path) return false;
  return a.summary && b.summary ? is_same_commit(*a.summary, *b.summary) : a.summary == b.summary;
}

}  // namespace

bool ListingCache::refresh() {
  ++refreshes_;
  size_t skipped = 0;
  std::unordered_map<std::string, uint64_t> inodes_of_the_rest;
  const auto names_to_read = [&](const Path& folder) {
    KnownByName& known = known_in(folder);
    std::vector<std::string> names;
    for (FileSystem::Entry& entry : disk_.entries(folder)) {
      const auto found = known.find(entry.name);
      if (found != known.end() && found->second.inode != 0 && found->second.inode == entry.inode) {
        found->second.seen_in = refreshes_;
        ++skipped;
      } else {
        inodes_of_the_rest[folder / entry.name] = entry.inode;
        names.push_back(std::move(entry.name));
      }
    }
    std::ranges::sort(names);
    return names;
  };
  const std::vector<Listed> read = list_run(
      disk_, address_.path, [&](const Path& entry, const Error& error) { on_unreadable(entry, error); }, names_to_read);

  bool has_changed = skipped + read.size() != all_.size();
  for (const Listed& one : read) {
    Known& known = known_in(one.path.parent_path())[one.name()];
    has_changed = has_changed || !says_the_same(known.listed, one);
    known = {one, one.in_place() ? inodes_of_the_rest.at(one.path) : 0, refreshes_};
  }
  if (has_changed) keep_only_those_seen();
  return has_changed;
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
  if (is_a_stream || has_a_checkpoints_name) throw error;
  require_numbered(entry, error);
}

void ListingCache::read_again(const Path& checkpoint) {
  KnownByName& known = known_in(checkpoint.parent_path());
  if (const auto found = known.find(checkpoint.filename()); found != known.end()) found->second.inode = 0;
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
