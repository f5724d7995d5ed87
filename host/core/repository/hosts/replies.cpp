#include "repository/hosts/replies.h"

#include <algorithm>

#include "base/cbor.h"
#include "base/checksum.h"

namespace cairn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Part, stream, name, commit, damage, fingerprint, first_host, hosts)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Condition, is_changed, is_write_protected, users_files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, parts, names, has_prepared_drafts, has_failed, has_it, condition, text,
                                   copies, scarce, loads)

void to_json(Json& json, const ScarceFile& file) { json = std::tie(file.index, file.holders, file.receivers); }

void from_json(const Json& json, ScarceFile& file) {
  std::tie(file.index, file.holders, file.receivers) = json.get<std::tuple<size_t, Holders, Holders>>();
}

namespace {

void add_parts(std::vector<Part>& parts, const std::vector<Part>& more) {
  const auto key_of = [](const Part& part) { return std::tie(part.stream, part.name, part.commit); };
  for (const Part& part : more) {
    const auto same = std::ranges::find(parts, key_of(part), key_of);
    if (same == parts.end()) {
      parts.push_back(part);
    } else {
      same->fingerprint += part.fingerprint;
      same->hosts += part.hosts;
    }
  }
}

void add_condition(Condition& condition, const Condition& other) {
  condition.is_changed = condition.is_changed || other.is_changed;
  condition.is_write_protected = condition.is_write_protected || other.is_write_protected;
  std::set<std::string> files(condition.users_files.begin(), condition.users_files.end());
  files.insert(other.users_files.begin(), other.users_files.end());
  condition.users_files.assign(files.begin(), files.end());
}

/// `later` is from higher ranks.
void add_reply(Reply& reply, Reply later, size_t most_loads) {
  add_parts(reply.parts, later.parts);
  reply.names.merge(later.names);
  reply.has_prepared_drafts = reply.has_prepared_drafts || later.has_prepared_drafts;
  reply.has_failed = reply.has_failed || later.has_failed;
  reply.has_it = reply.has_it || later.has_it;
  add_condition(reply.condition, later.condition);
  if (reply.text.empty()) reply.text = std::move(later.text);
  reply.copies += later.copies;
  reply.scarce.insert(reply.scarce.end(), later.scarce.begin(), later.scarce.end());
  reply.loads.insert(reply.loads.end(), later.loads.begin(), later.loads.end());
  std::ranges::sort(reply.loads);
  reply.loads.resize(std::min(reply.loads.size(), most_loads));
}

/// Empty for the usual reply, which says nothing.
std::string encode_reply(const Reply& reply) { return Json(reply) == Json(Reply()) ? "" : to_cbor(reply); }

}  // namespace

FileSizes sizes_of(const std::vector<FileRecord>& files) {
  FileSizes sizes;
  sizes.reserve(files.size());
  for (const FileRecord& file : files) sizes.emplace_back(file.name, file.size);
  return sizes;
}

std::vector<size_t> indexes_in(const FileSizes& sorted, const FileSizes& some) {
  std::vector<size_t> indexes;
  for (const auto& file : some) {
    const auto found = std::ranges::lower_bound(sorted, file);
    if (found != sorted.end() && *found == file) indexes.push_back(found - sorted.begin());
  }
  return indexes;
}

uint64_t fingerprint_of(int host, const FileSizes& files) {
  uint64_t sum = 0;
  for (const auto& file : files) sum += checksum(to_cbor(Json::array({host, file})));
  return sum;
}

Reply merge_replies(Group& group, const Reply& mine, size_t most_loads) {
  const auto merge = [&](std::string& lower, const std::string& higher) {
    Reply reply = from_cbor(lower);
    add_reply(reply, from_cbor(higher), most_loads);
    lower = to_cbor(reply);
  };
  const std::string text = merge_on_rank_zero(group, encode_reply(mine), merge);
  return text.empty() ? Reply() : from_cbor(text).get<Reply>();
}

}  // namespace cairn
