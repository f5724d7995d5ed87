#include "faults/disk.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/fail.h"

namespace cairn::test {
namespace {

using Type = Store::Type;
using Links = Store::Links;

uint64_t mix(std::string_view text, uint64_t hash) { return checksum(text.data(), text.size(), hash); }

std::string without_token(std::string name) {
  const size_t token = name.find('-', std::string_view(".cairn-").size()) + 1;
  if (name.starts_with('.') && from_hex(name.substr(token, kHexDigits))) name.erase(token, kHexDigits);
  return name;
}

/// Of a file whose last writes were not synced.
std::string remains(const std::string& synced, std::string written, std::mt19937& random) {
  switch (random() % 4) {
    case 0:
      return synced;
    case 1:
      return written.substr(0, random() % (written.size() + 1));
    case 2:
      for (size_t at = random() % (written.size() + 1); at < written.size(); at += 1 + (random() % 512)) {
        written[at] = static_cast<char>(~written[at]);
      }
      return written;
    default:
      return written;
  }
}

}  // namespace

std::optional<Disk::Id> Disk::find(const Path& path, Links links) const {
  const std::string& text = path.native();
  Id id = 0;
  for (size_t begin = 1, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find('/', begin), text.size());
    const auto entry = nodes_[id].entries.find(text.substr(begin, end - begin));
    if (entry == nodes_[id].entries.end()) return std::nullopt;
    id = entry->second;
    if (nodes_[id].type != Type::link || (end == text.size() && links == Links::keep)) continue;
    return find(Path(text.substr(0, begin)) / (contents(id) + text.substr(end)), links);
  }
  return id;
}

Disk::Id Disk::at(const Path& path) const {
  const std::optional<Id> id = find(path, Links::follow);
  if (!id) fail(Kind::io, "there is no {}", path.string());
  return *id;
}

Path Disk::resolve(const Path& path) const {
  Path resolved;
  for (const Path& part : normal_path(path)) {
    resolved /= part;
    if (status(resolved, Links::keep).type != Type::link) continue;
    resolved = resolve(resolved.parent_path() / contents(*find(resolved, Links::keep)));
  }
  return resolved;
}

Store::Status Disk::status(const Path& path, Links links) const {
  const std::optional<Id> id = find(path, links);
  if (!id) return {};
  const Node& node = nodes_[*id];
  if (node.type != Type::file) return {node.type};
  return {.type = Type::file, .size = node.contents->size(), .inode = *id, .modified_at = node.modified_at};
}

std::vector<std::string> Disk::list(const Path& folder) const {
  std::vector<std::string> names;
  for (const auto& [name, id] : nodes_[at(folder)].entries) names.push_back(name);
  return names;
}

Disk::Id Disk::add(const Path& path, Type type, std::string contents) {
  if (find(path, Links::keep)) fail(Kind::io, "{} exists", path.string());
  const auto text = std::make_shared<const std::string>(std::move(contents));
  nodes_.push_back({type, text, text});
  change(path.parent_path(), {nodes_.size() - 1, path.filename()});
  return nodes_.size() - 1;
}

void Disk::link(const Path& from, const Path& to) {
  if (from.parent_path() == to.parent_path()) throw std::logic_error("two names in one folder are not modelled");
  change(to.parent_path(), {at(from), to.filename()});
}

void Disk::rename(const Path& from, const Path& to) {
  const std::optional<Id> moved = find(from, Links::keep);
  const std::optional<Id> old = find(to, Links::keep);
  if (!moved || (old && !nodes_[*old].entries.empty())) fail(Kind::io, "cannot rename {}", from.string());
  change(to.parent_path(), {*moved, to.filename()});
  if (from.parent_path() != to.parent_path()) change(from.parent_path(), {*moved, ""});
}

void Disk::remove(const Path& path) {
  const std::optional<Id> id = find(path, Links::keep);
  if (!id) return;
  if (!nodes_[*id].entries.empty()) fail(Kind::io, "cannot remove {}", path.string());
  change(path.parent_path(), {*id, ""});
}

void Disk::set_contents(Id file, std::string contents) {
  nodes_[file].contents = std::make_shared<const std::string>(std::move(contents));
  ++nodes_[file].modified_at;
}

void Disk::sync(Id id) {
  Node& node = nodes_[id];
  if (!node.doomed) node.synced_contents = node.contents;
  for (const Change& change : node.unsynced) {
    if (change.doomed) continue;
    apply(change, node.synced_entries);
    // A doomed change cannot turn up after a later one to the same file or name.
    for (Change& earlier : std::span(node.unsynced.data(), &change - node.unsynced.data())) {
      if (earlier.id == change.id || (!change.name.empty() && earlier.name == change.name)) earlier.doomed = false;
    }
  }
  std::erase_if(node.unsynced, [](const Change& change) { return !change.doomed; });
}

void Disk::fail_sync(Id id) {
  nodes_[id].doomed = nodes_[id].contents != nodes_[id].synced_contents;
  for (Change& change : nodes_[id].unsynced) change.doomed = true;
}

void Disk::sync_all() {
  for (Id id = 0; id < nodes_.size(); ++id) sync(id);
}

void Disk::apply(const Change& change, Entries& entries) {
  std::erase_if(entries, [&](const auto& entry) { return entry.second == change.id; });
  if (!change.name.empty()) entries[change.name] = change.id;
}

void Disk::change(const Path& folder, const Change& change) {
  Node& node = nodes_[at(folder)];
  apply(change, node.entries);
  node.unsynced.push_back(change);
}

uint64_t Disk::fingerprint(Id id, uint64_t hash) const {
  const Node& node = nodes_[id];
  if (node.type != Type::folder) return mix(*node.synced_contents, mix(*node.contents, hash + node.doomed));
  // What a folder holds follows from what was synced, and the changes since.
  std::map<Id, size_t> order;
  const auto add = [&](const std::string& name, Id child, bool doomed) {
    const auto [place, is_new] = order.try_emplace(child, order.size());
    hash = mix(without_token(name), hash + (2 * place->second) + doomed);
    if (is_new) hash = fingerprint(child, hash);
  };
  for (const auto& [name, child] : node.synced_entries) add(name, child, false);
  hash = mix("unsynced", hash);
  for (const Change& change : node.unsynced) add(change.name, change.id, change.doomed);
  return mix("end", hash);
}

Disk Disk::cut(std::mt19937* random) const {
  Disk left;
  left.nodes_.clear();
  std::map<Id, Id> copies;
  copy_survivor(0, random, left, copies);
  return left;
}

Disk::Id Disk::copy_survivor(Id id, std::mt19937* random, Disk& to, std::map<Id, Id>& copies) const {
  if (const auto [copied, is_new] = copies.try_emplace(id, to.nodes_.size()); !is_new) return copied->second;
  const Node& node = nodes_[id];
  Contents contents = node.synced_contents;
  if (random != nullptr && contents != node.contents) {
    contents = std::make_shared<const std::string>(remains(*contents, *node.contents, *random));
  }
  const Id copy = to.nodes_.size();
  to.nodes_.push_back({node.type, contents, contents});

  Entries entries = node.synced_entries;
  for (const Change& change : node.unsynced) {
    if (random != nullptr && (*random)() % 2 == 0) apply(change, entries);
  }
  for (auto& [name, child] : entries) child = copy_survivor(child, random, to, copies);
  to.nodes_[copy].entries = to.nodes_[copy].synced_entries = entries;
  return copy;
}

}  // namespace cairn::test
