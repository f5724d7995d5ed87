#include "group/letters.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <tuple>

namespace cairn {
namespace {

/// The ranks that a letter is from and for, and its text.
using Envelope = std::tuple<int, int, std::string>;

/// The size of some mail, and its start. Most mail fits, and then needs no second exchange.
struct Opening {
  uint64_t size = 0;
  uint64_t flags = 0;
  std::array<char, 1008> start{};
};

/// Sends `mail` to one rank, and gives what another has sent.
std::string pass_mail(Group& group, std::string mail, uint64_t& flags, int to, int from) {
  using Transfers = std::vector<Group::Transfer>;
  Opening mine{mail.size(), flags};
  Opening theirs;
  const size_t room = mine.start.size();
  mail.copy(mine.start.data(), room);
  group.exchange(Transfers{{to, std::as_writable_bytes(std::span(&mine, 1))}},
                 Transfers{{from, std::as_writable_bytes(std::span(&theirs, 1))}});
  flags |= theirs.flags;

  std::string received(theirs.start.data(), room);
  received.resize(theirs.size);
  const auto rest_of = [&](std::string& text, int peer) {
    return text.size() > room ? Transfers{{peer, std::as_writable_bytes(std::span(text).subspan(room))}} : Transfers();
  };
  if (std::max(mine.size, theirs.size) > room) group.exchange(rest_of(mail, to), rest_of(received, from));
  return received;
}

}  // namespace

std::vector<Letter> deliver_letters(Group& group, std::vector<Letter> outgoing, uint64_t& flags) {
  const int rank = group.rank();
  const int size = group.size();
  std::vector<Envelope> held;
  held.reserve(outgoing.size());
  for (Letter& letter : outgoing) held.emplace_back(rank, letter.peer, std::move(letter.text));

  // A letter takes one hop for each bit that is set in the distance that it has to go.
  for (int hop = 1; hop < size; hop *= 2) {
    const auto stays = [&](const Envelope& one) { return (std::get<1>(one) - rank + size) % size / hop % 2 == 0; };
    const auto leaving = std::ranges::stable_partition(held, stays);
    std::string mail;
    if (!leaving.empty()) nlohmann::json::to_cbor(std::vector(leaving.begin(), leaving.end()), mail);
    held.erase(leaving.begin(), leaving.end());
    mail = pass_mail(group, std::move(mail), flags, (rank + hop) % size, (rank - hop + size) % size);
    if (mail.empty()) continue;
    for (const nlohmann::json& one : nlohmann::json::from_cbor(mail)) held.push_back(one.get<Envelope>());
  }

  std::vector<Letter> incoming;
  incoming.reserve(held.size());
  for (auto& [from, to, text] : held) incoming.push_back({from, std::move(text)});
  return incoming;
}

}  // namespace cairn
