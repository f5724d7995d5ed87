#include "group/group.h"

#include <string_view>

namespace cairn {
namespace {

std::span<std::byte> bytes_of(std::string& text) { return std::as_writable_bytes(std::span(text)); }

std::span<std::byte> bytes_of(uint64_t& word) { return std::as_writable_bytes(std::span(&word, 1)); }

void send_text(Group& group, std::string text, int peer) {
  uint64_t size = text.size();
  group.exchange({{{peer, bytes_of(size)}}}, {});
  if (size > 0) group.exchange({{{peer, bytes_of(text)}}}, {});
}

std::string receive_text(Group& group, int peer) {
  uint64_t size = 0;
  group.exchange({}, {{{peer, bytes_of(size)}}});
  std::string text(size, '\0');
  if (size > 0) group.exchange({}, {{{peer, bytes_of(text)}}});
  return text;
}

std::string text_of_word(uint64_t word) { return {reinterpret_cast<const char*>(&word), sizeof word}; }

/// Takes it off the front of `text`.
uint64_t take_word(std::string_view& text) {
  uint64_t word = 0;
  text.remove_prefix(text.copy(reinterpret_cast<char*>(&word), sizeof word));
  return word;
}

}  // namespace

bool any_rank(Group& group, bool mine) {
  uint64_t count = mine ? 1 : 0;
  group.sum({&count, 1});
  return count > 0;
}

uint64_t largest_of_ranks(Group& group, uint64_t mine) {
  const auto keep_larger = [](std::string& lower, const std::string& higher) {
    if (std::stoull(higher) > std::stoull(lower)) lower = higher;
  };
  return std::stoull(broadcast(group, merge_on_rank_zero(group, std::to_string(mine), keep_larger)));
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

std::string merge_on_rank_zero(Group& group, std::string text, const MergeTexts& merge) {
  const int rank = group.rank();
  for (int distance = 1; distance < group.size(); distance *= 2) {
    if (rank / distance % 2 == 1) {
      send_text(group, std::move(text), rank - distance);
      return "";
    }
    if (rank + distance >= group.size()) continue;
    std::string theirs = receive_text(group, rank + distance);
    if (text.empty()) {
      text = std::move(theirs);
    } else if (!theirs.empty()) {
      merge(text, theirs);
    }
  }
  return text;
}

std::vector<std::string> gather(Group& group, const std::string& text) {
  const std::string all =
      merge_on_rank_zero(group, text.empty() ? "" : text_of_word(group.rank()) + text_of_word(text.size()) + text,
                         [](std::string& lower, const std::string& higher) { lower += higher; });
  std::vector<std::string> texts(group.leads() ? group.size() : 0);
  for (std::string_view rest = all; !rest.empty();) {
    std::string& its_text = texts.at(take_word(rest));
    const uint64_t size = take_word(rest);
    its_text = rest.substr(0, size);
    rest.remove_prefix(size);
  }
  return texts;
}

}  // namespace cairn
