#include "load/relay.h"

#include "base/activity.h"
#include "base/copy.h"
#include "load/mailbox.h"
#include "load/share_reader.h"

namespace cairn {
namespace {

/// One rank's state while parts are passed on.
class Relay {
 public:
  Relay(Checkpoint& checkpoint, const std::vector<LocalTensor>& targets, const std::vector<Team>& teams,
        const RelaySettings& settings, double timeout)
      : teams_(teams), writer_(targets, teams) {
    if (teams.empty()) return;
    // A server is fast only with many requests in flight.
    const uint64_t batch_bytes = settings.batch_bytes * (checkpoint.folder().is_remote() ? 2 : 1);
    reader_.emplace(checkpoint.reader(), teams, writer_, batch_bytes, timeout);
    for (const Team& team : teams) mailboxes_.emplace_back(team, settings.shares_memory);
  }

  void connect(Group& group) {
    for (Mailbox& mailbox : mailboxes_) mailbox.connect(group);
  }

  void put_out(uint64_t round) {
    if (reader_) reader_->wait_for(round);
    for (size_t i = 0; i < teams_.size(); ++i) {
      const Team& team = teams_[i];
      const Team::Stretch part = team.parts(team.self(), round);
      if (part.size() == 0) continue;
      const std::byte* const fed = team.lineup().feeder ? mailboxes_[i].fed_part(round) : nullptr;
      for (const Team::Piece& piece : team.pieces_in(part)) {
        const std::byte* const bytes = fed != nullptr ? fed + piece.in_stretch : reader_->place_of(i, round, piece);
        copy_out(mailboxes_[i].outgoing(round) + piece.in_stretch, bytes, piece.size);
        writer_.write(piece, bytes);
      }
      mailboxes_[i].seal(round);
    }
  }

  void exchange(Group& group, uint64_t round) const {
    for (const Mailbox& mailbox : mailboxes_) mailbox.exchange(group, round);
  }

  void take_in(uint64_t round) {
    for (size_t i = 0; i < teams_.size(); ++i) {
      const Team& team = teams_[i];
      for (size_t member = 0; member < team.ranks().size(); ++member) {
        const Team::Stretch part = team.parts(member, round);
        if (member == team.self() || part.size() == 0) continue;
        const std::byte* const bytes = mailboxes_[i].incoming(member, round);
        for (const Team::Piece& piece : team.pieces_in(part)) writer_.write(piece, bytes + piece.in_stretch);
        ++activity();
      }
    }
  }

  void finish() { writer_.finish(); }

 private:
  const std::vector<Team>& teams_;
  PieceWriter writer_;
  std::optional<ShareReader> reader_;
  std::deque<Mailbox> mailboxes_;
};

}  // namespace

void relay_reads(Group& group, double timeout, Checkpoint& checkpoint, const std::vector<LocalTensor>& targets,
                 const Division& division, const RelaySettings& settings) {
  if (division.rounds == 0) return;
  std::optional<Relay> relay;
  run_on_all_ranks(group, timeout, [&](const Cancelled& /*cancelled*/) {
    relay.emplace(checkpoint, targets, division.teams, settings, timeout);
  });
  relay->connect(group);
  // No rank leaves run_on_all_ranks before all have done the work. So when a round's parts are taken in, they are
  // complete, and when their slots are filled again two rounds later, nobody reads them any more.
  for (uint64_t round = 0; round < division.rounds; ++round) {
    run_on_all_ranks(group, timeout, [&](const Cancelled& /*cancelled*/) {
      if (round > 0) relay->take_in(round - 1);
      relay->put_out(round);
    });
    relay->exchange(group, round);
  }
  run_on_all_ranks(group, timeout, [&](const Cancelled& /*cancelled*/) {
    relay->take_in(division.rounds - 1);
    relay->finish();
  });
}

}  // namespace cairn
