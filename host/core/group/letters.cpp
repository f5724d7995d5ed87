#include "group/letters.h"

#include <algorithm>
#include <array>
#include <tuple>

#include "base/cbor.h"

namespace cairn {
namespace {

/// The ranks that a letter is from and for, and its text.
using Envelope = std::tuple<int, int, std::string>;

/// The size of some mail, and its start. Most mail fits, and then needs no second exchange.
struct Opening {
  uint64_t size = 0;
  uint64_t flags = 0;
  std::array<char, kMailOpeningBytes - sizeof size - sizeof flags> start{};
};

}  // namespace

bool takes_hop(const Group& group, int destination, int hop) {
  return (destination - group.rank() + group.size()) % group.size() / hop % 2 == 1;
}

std::string pass_mail(Group& group, std::string mail, uint64_t& flags, int distance) {
  using Transfers = std::vector<Group::Transfer>;
  const int to = (group.rank() + distance + group.size()) % group.size();
  const int from = (group.rank() - distance + group.size()) % group.size();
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

std::vector<Letter> deliver_letters(Group& group, std::vector<Letter> outgoing, uint64_t& flags) {
  std::vector<Envelope> held;
  held.reserve(outgoing.size());
  for (Letter& letter : outgoing) held.emplace_back(group.rank(), letter.peer, std::move(letter.text));

  for (int hop = 1; hop < group.size(); hop *= 2) {
    const auto stays = [&](const Envelope& one) { return !takes_hop(group, std::get<1>(one), hop); };
    const auto leaving = std::ranges::stable_partition(held, stays);
    std::string mail = leaving.empty() ? "" : to_cbor(std::vector(leaving.begin(), leaving.end()));
    held.erase(leaving.begin(), leaving.end());
    mail = pass_mail(group, std::move(mail), flags, hop);
    if (mail.empty()) continue;
    for (const Json& one : from_cbor(mail)) held.push_back(one.get<Envelope>());
  }

  std::vector<Letter> incoming;
  incoming.reserve(held.size());
  for (auto& [from, to, text] : held) incoming.push_back({from, std::move(text)});
  return incoming;
}

std::vector<std::string> all_to_all(Group& group, std::vector<std::string> outgoing) {
  std::vector<Letter> sizes;
  std::vector<Group::Transfer> sends;
  for (int peer = 0; peer < group.size(); ++peer) {
    if (peer == group.rank() || outgoing[peer].empty()) continue;
    sizes.push_back({peer, std::to_string(outgoing[peer].size())});
    sends.push_back({peer, std::as_writable_bytes(std::span(outgoing[peer]))});
  }
  std::vector<std::string> incoming(group.size());
  std::vector<Group::Transfer> receives;
  uint64_t no_flags = 0;
  for (const auto& [peer, size] : deliver_letters(group, std::move(sizes), no_flags)) {
    incoming[peer].resize(std::stoull(size));
    receives.push_back({peer, std::as_writable_bytes(std::span(incoming[peer]))});
  }
  group.exchange(sends, receives);
  return incoming;
}

}  // namespace cairn
