#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "group/stall_guard.h"
#include "load/piece_writer.h"
#include "plugin/reader.h"

namespace cairn {

/// Reads this rank's share of each team's reads on a thread of its own, up to two batches ahead of the rounds that pass
/// them on. A batch is many rounds, since the storage idles a little after each. A piece is read straight into its
/// tensor if it can be, and otherwise into a buffer. It leaves out the shares that this rank is fed.
class ShareReader {
 public:
  /// There is at least one team. Nothing else may use `reader` while this lives.
  ShareReader(Reader& reader, const std::vector<Team>& teams, const PieceWriter& writer, uint64_t batch_bytes,
              double timeout)
      : reader_(reader), teams_(teams), writer_(writer), timeout_(timeout) {
    uint64_t round_bytes = 0;
    for (const Team& team : teams) {
      round_bytes += team.part_size();
      rounds_ = std::max(rounds_, team.rounds());
    }
    batch_rounds_ = std::clamp<uint64_t>(batch_bytes / round_bytes, 1, rounds_);
    for (const Team& team : teams) buffers_.emplace_back().reserve(2 * batch_rounds_ * team.part_size());
    thread_ = std::thread([this] { read_batches(); });
  }

  ShareReader(const ShareReader&) = delete;
  ShareReader& operator=(const ShareReader&) = delete;

  /// The thread writes to the caller's tensors, so it cannot be left behind.
  ~ShareReader() {
    change([&] { is_stopped_ = true; });
    const StallGuard guard(timeout_);
    thread_.join();
  }

  /// Returns once this round's parts have been read and verified, or throws what reading them threw. Those of earlier
  /// rounds may then be overwritten.
  void wait_for(uint64_t round) {
    change([&] { current_round_ = round; });
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return failure_ || rounds_read_ > round || rounds_read_ >= rounds_; });
    if (failure_) throw Error(*failure_);
  }

  /// Where a piece is read to. Its stretch must start where this rank's part of `round` does.
  std::byte* place_of(size_t team, uint64_t round, const Team::Piece& piece) const {
    if (std::byte* const place = writer_.place_of(piece)) return place;
    return buffers_[team].data() + ((round % (2 * batch_rounds_)) * teams_[team].part_size()) + piece.in_stretch;
  }

 private:
  void change(const std::function<void()>& assign) {
    const std::scoped_lock lock(mutex_);
    assign();
    changed_.notify_all();
  }

  void read_batches() {
    std::optional<Error> failure = failure_of([&] {
      for (uint64_t round = 0; round < rounds_ && wait_for_room(round); round += batch_rounds_) {
        reader_.read(requests_from(round));
        change([&] { rounds_read_ = round + batch_rounds_; });
      }
    });
    change([&] { failure_ = std::move(failure); });
  }

  /// For the batch that starts at `round`. Gives false if it is not to be read after all.
  bool wait_for_room(uint64_t round) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_stopped_ || round <= current_round_ + batch_rounds_; });
    return !is_stopped_;
  }

  std::vector<Request> requests_from(uint64_t round) const {
    std::vector<Request> requests;
    for (size_t i = 0; i < teams_.size(); ++i) {
      const Team& team = teams_[i];
      if (team.lineup().feeder) continue;
      for (const Team::Piece& piece : team.pieces_in(team.parts(team.self(), round, batch_rounds_))) {
        const uint64_t size = element_size(piece.read.dtype);
        Slice slice = piece.read.slice;
        slice.begin += static_cast<int64_t>(piece.in_read / size);
        slice.end = slice.begin + static_cast<int64_t>(piece.size / size);
        requests.push_back({piece.read.stored, std::move(slice), place_of(i, round, piece)});
      }
    }
    return requests;
  }

  Reader& reader_;
  const std::vector<Team>& teams_;
  const PieceWriter& writer_;
  double timeout_;
  uint64_t rounds_ = 0;
  uint64_t batch_rounds_ = 0;
  std::deque<Pages> buffers_;  ///< two batches for each team; what is never touched takes no memory

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t current_round_ = 0;
  uint64_t rounds_read_ = 0;
  std::optional<Error> failure_;
  bool is_stopped_ = false;
  std::thread thread_;
};

}  // namespace cairn
