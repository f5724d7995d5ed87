#include "group/group.h"

#include <algorithm>
#include <unordered_map>

#include "base/checksum.h"

namespace cairn {
namespace {

std::span<std::byte> bytes_of(std::string& text) { return std::as_writable_bytes(std::span(text)); }

std::span<std::byte> bytes_of(uint64_t& word) { return std::as_writable_bytes(std::span(&word, 1)); }

/// One transfer for each other rank that has bytes.
template <typename Payload>
std::vector<Group::Transfer> transfers(const Group& group, std::vector<Payload>& by_rank) {
  std::vector<Group::Transfer> result;
  for (int peer = 0; peer < static_cast<int>(by_rank.size()); ++peer) {
    const std::span<std::byte> bytes = bytes_of(by_rank[peer]);
    if (peer != group.rank() && !bytes.empty()) result.push_back({peer, bytes});
  }
  return result;
}

std::vector<std::string> texts_sized(const std::vector<uint64_t>& sizes) {
  std::vector<std::string> texts;
  texts.reserve(sizes.size());
  for (const uint64_t size : sizes) texts.emplace_back(size, '\0');
  return texts;
}

}  // namespace

bool any_rank(Group& group, bool mine) {
  uint64_t count = mine ? 1 : 0;
  group.sum({&count, 1});
  return count > 0;
}

std::vector<uint64_t> all_gather(Group& group, uint64_t mine) {
  std::vector<uint64_t> words(group.size());
  words[group.rank()] = mine;
  group.sum(words);
  return words;
}

std::string broadcast(Group& group, std::string text, int root) {
  uint64_t size = text.size();
  group.broadcast(bytes_of(size), root);
  text.resize(size);
  if (size > 0) group.broadcast(bytes_of(text), root);
  return text;
}

std::vector<std::string> gather(Group& group, std::string text) {
  const std::vector<uint64_t> sizes = all_gather(group, text.size());
  if (!group.leads()) {
    std::vector<std::string> outgoing{std::move(text)};
    group.exchange(transfers(group, outgoing), {});
    return {};
  }
  std::vector<std::string> texts = texts_sized(sizes);
  group.exchange({}, transfers(group, texts));
  texts[0] = std::move(text);
  return texts;
}

std::vector<std::string> all_to_all(Group& group, std::vector<std::string> outgoing) {
  std::vector<uint64_t> outgoing_sizes;
  outgoing_sizes.reserve(outgoing.size());
  for (const std::string& text : outgoing) outgoing_sizes.push_back(text.size());
  std::vector<uint64_t> incoming_sizes(group.size());
  group.exchange(transfers(group, outgoing_sizes), transfers(group, incoming_sizes));
  std::vector<std::string> incoming = texts_sized(incoming_sizes);
  group.exchange(transfers(group, outgoing), transfers(group, incoming));
  return incoming;
}

bool same_everywhere(Group& group, std::string_view text) {
  return ranks_by_digest(all_gather(group, checksum(text))).size() == 1;
}

bool first_with(Group& group, std::string_view text) {
  const std::vector<uint64_t> digests = all_gather(group, checksum(text));
  return std::ranges::find(digests, digests[group.rank()]) - digests.begin() == group.rank();
}

std::vector<SharedText> distinct_texts(Group& group, const std::string& mine) {
  std::vector<SharedText> texts;
  for (std::vector<uint32_t>& ranks : ranks_by_digest(all_gather(group, checksum(mine)))) {
    std::string text = broadcast(group, mine, static_cast<int>(ranks[0]));
    texts.push_back({std::move(ranks), std::move(text)});
  }
  return texts;
}

std::vector<std::vector<uint32_t>> ranks_by_digest(const std::vector<uint64_t>& digests) {
  std::vector<std::vector<uint32_t>> sets;
  std::unordered_map<uint64_t, size_t> set_of;
  for (uint32_t rank = 0; rank < digests.size(); ++rank) {
    const auto [entry, is_new] = set_of.try_emplace(digests[rank], sets.size());
    if (is_new) sets.emplace_back();
    sets[entry->second].push_back(rank);
  }
  return sets;
}

}  // namespace cairn
