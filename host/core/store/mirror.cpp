#include "store/mirror.h"

#include <algorithm>
#include <condition_variable>
#include <tuple>
#include <utility>

#include "base/activity.h"
#include "base/fail.h"
#include "store/arriving_files.h"

namespace cairn {
namespace {

/// Pieces that wait to be sent, and chunks that have arrived and wait for the disk.
constexpr size_t kMostQueued = 4;
constexpr size_t kMostArrived = 4;
/// All ranks stop for a heartbeat this often.
constexpr std::chrono::milliseconds kTimeBetweenBeats{100};
/// While nothing moves, the pause before a turn grows from the first of these to the second.
constexpr std::chrono::microseconds kShortestPause{500};
constexpr std::chrono::microseconds kLongestPause{16'000};

/// What a rank tells a partner at the start of a turn. A piece then moves if one offers it and the other has room.
struct Offer {
  uint64_t has_room = 0;
  uint64_t is_done = 0;     ///< it will offer nothing more
  uint64_t wants_beat = 0;  ///< so the two take no further turn until the heartbeat
  uint64_t has_piece = 0;
  uint64_t file = 0;  ///< an index into the route
  uint64_t offset = 0;
  uint64_t count = 0;
  uint64_t expected_size = 0;
};

/// A rank that this one sends files to, or takes files from.
struct Partner {
  int rank = 0;
  std::vector<std::string> outgoing;
  std::vector<std::string> incoming;
  std::deque<std::pair<size_t, FilePiece>> queue;  ///< with indexes into `outgoing`
  Offer mine;
  Offer theirs;
  bool awaits_beat = false;

  bool sends_piece() const { return mine.has_piece != 0 && theirs.has_room != 0; }
  bool takes_piece() const { return theirs.has_piece != 0 && mine.has_room != 0; }
  bool is_done() const { return mine.is_done != 0 && theirs.is_done != 0; }
};

std::span<std::byte> bytes_of_offer(Offer& offer) { return std::as_writable_bytes(std::span(&offer, 1)); }

/// A rank takes turns with its partners alone, so a turn costs the same in a job of any size. No turn waits for a disk.
class Mirror {
 public:
  Mirror(Group& group, Store& store, const Path& folder, const MirrorRoutes& routes)
      : group_(group), arriving_(store, folder) {
    std::map<int, Partner> by_rank;
    for (const auto& [rank, names] : routes.outgoing) by_rank[rank].outgoing = names;
    for (const auto& [rank, names] : routes.incoming) by_rank[rank].incoming = names;
    for (auto& [rank, partner] : by_rank) partners_.emplace_back(std::move(partner)).rank = rank;
  }

  // For the threads that write.

  void send(const std::string& name, const FilePiece& piece, const Cancelled& cancelled) {
    const auto has_route = [&](const Partner& partner) { return std::ranges::count(partner.outgoing, name) > 0; };
    std::unique_lock lock(mutex_);
    if (std::ranges::none_of(partners_, has_route)) return;
    wait_until(lock, cancelled, [&] { return queued_ < kMostQueued; });
    for (Partner& partner : partners_) {
      if (!has_route(partner)) continue;
      partner.queue.emplace_back(std::ranges::find(partner.outgoing, name) - partner.outgoing.begin(), piece);
      ++queued_;
    }
    announce_news();
  }

  /// Waits until all has been sent, and all that the partners write has been stored.
  std::vector<FileRecord> finish(const Cancelled& cancelled) {
    std::unique_lock lock(mutex_);
    is_written_ = true;
    announce_news();
    wait_until(lock, cancelled, [&] { return partners_.empty(); });
    lock.unlock();
    return arriving_.finish();
  }

  /// After a failure. Nothing more is sent or stored, so the draft can be removed.
  void give_up() {
    std::unique_lock lock(mutex_);
    has_given_up_ = true;
    announce_news();
    lock.unlock();
    arriving_.wait();
  }

  // For the thread that has the group.

  /// Gives whether there are more to take.
  bool take_turns() {
    const auto beat_is_due = std::chrono::steady_clock::now() + kTimeBetweenBeats;
    for (Partner& partner : partners_) partner.awaits_beat = false;
    while (!in_turn().empty()) {
      make_offers(std::chrono::steady_clock::now() >= beat_is_due);
      exchange_offers();
      const bool has_moved = move_pieces();
      pause_ = has_moved ? std::chrono::microseconds(0) : std::clamp(2 * pause_, kShortestPause, kLongestPause);
      if (has_moved) ++activity();
    }
    return !partners_.empty();
  }

 private:
  std::vector<Partner*> in_turn() {
    std::vector<Partner*> some;
    for (Partner& partner : partners_) {
      if (!partner.awaits_beat) some.push_back(&partner);
    }
    return some;
  }

  void announce_news() {
    has_news_ = true;
    changed_.notify_all();
  }

  void wait_until(std::unique_lock<std::mutex>& lock, const Cancelled& cancelled, const std::function<bool()>& is_so) {
    while (!changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return failure_ || is_so(); })) {
      if (cancelled) fail(Kind::cancelled, "the save failed on another rank");
    }
    if (failure_) throw Error(*failure_);
  }

  /// A turn begins when both partners have come to it, so a rank pauses only if it may soon have more to offer.
  void make_offers(bool wants_beat) {
    std::unique_lock lock(mutex_);
    const auto only_listens = [&] { return is_written_ && queued_ == 0 && arrived_ < kMostArrived; };
    changed_.wait_for(lock, pause_, [&] { return has_news_ || only_listens(); });
    has_news_ = false;

    // Those that had a piece for this rank come first to the room, and each of those in turn.
    std::ranges::rotate(partners_, partners_.begin() + 1);
    std::ranges::stable_partition(partners_, [](const Partner& partner) { return partner.theirs.has_piece != 0; });
    size_t promised = 0;
    for (Partner* const partner : in_turn()) {
      Offer& offer = partner->mine = {.wants_beat = wants_beat};
      offer.has_room = !partner->incoming.empty() && partner->theirs.is_done == 0 && has_room_for(promised + 1);
      promised += offer.has_room;
      offer.is_done = has_given_up_ || partner->outgoing.empty() || (is_written_ && partner->queue.empty());
      if (has_given_up_ || partner->queue.empty()) continue;
      const auto& [file, piece] = partner->queue.front();
      offer.has_piece = 1;
      std::tie(offer.file, offer.offset, offer.count, offer.expected_size) =
          std::tie(file, piece.offset, piece.count, piece.expected_size);
    }
  }

  /// It gets the memory now, since a failure in the middle of a turn would leave the partner waiting.
  bool has_room_for(size_t chunks) {
    if (has_given_up_ || failure_ || arrived_ + chunks > kMostArrived) return false;
    if (spare_.size() < chunks) failure_ = failure_of([&] { spare_.push_back(borrow_chunk()); });
    return !failure_;
  }

  void exchange_offers() {
    std::vector<Group::Transfer> sends;
    std::vector<Group::Transfer> receives;
    for (Partner* const partner : in_turn()) {
      sends.push_back({partner->rank, bytes_of_offer(partner->mine)});
      receives.push_back({partner->rank, bytes_of_offer(partner->theirs)});
    }
    group_.exchange(sends, receives);
  }

  /// Gives whether any have moved.
  bool move_pieces() {
    // These two outlive the lock, which a chunk takes as it is released.
    std::vector<FilePiece> sent;
    std::vector<std::pair<std::string, FilePiece>> taken;
    std::vector<Group::Transfer> sends;
    std::vector<Group::Transfer> receives;
    const auto add_transfer = [](std::vector<Group::Transfer>& transfers, int rank, const FilePiece& piece) {
      if (!piece.is_end()) transfers.push_back({rank, {piece.chunk->data(), piece.count}});
    };

    std::unique_lock lock(mutex_);
    for (Partner* const partner : in_turn()) {
      if (partner->sends_piece()) {
        add_transfer(sends, partner->rank, sent.emplace_back(std::move(partner->queue.front().second)));
        partner->queue.pop_front();
      }
      if (partner->takes_piece()) {
        taken.emplace_back(partner->incoming.at(partner->theirs.file), piece_to_receive(partner->theirs));
        add_transfer(receives, partner->rank, taken.back().second);
      }
      partner->awaits_beat = partner->mine.wants_beat != 0 || partner->theirs.wants_beat != 0;
    }
    lock.unlock();
    group_.exchange(sends, receives);
    lock.lock();
    queued_ -= sent.size();
    for (const auto& [name, piece] : taken) {
      if (!has_given_up_) arriving_.add(name, piece);
    }
    std::erase_if(partners_, std::mem_fn(&Partner::is_done));
    changed_.notify_all();
    return !sent.empty() || !taken.empty();
  }

  /// With the lock held.
  FilePiece piece_to_receive(const Offer& offer) {
    FilePiece piece{offer.offset, offer.count, offer.expected_size};
    if (piece.is_end()) return piece;
    std::shared_ptr<Pages> chunk = std::move(spare_.back());
    spare_.pop_back();
    Pages* const pages = chunk.get();
    piece.chunk = {pages, [this, chunk = std::move(chunk)](Pages* /*pages*/) mutable {
                     chunk.reset();
                     const std::scoped_lock lock(mutex_);
                     --arrived_;
                     announce_news();
                   }};
    ++arrived_;
    return piece;
  }

  Group& group_;
  std::chrono::microseconds pause_{0};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Partner> partners_;  ///< until both are done
  size_t queued_ = 0;
  size_t arrived_ = 0;
  std::vector<std::shared_ptr<Pages>> spare_;  ///< for the pieces that partners may send
  std::optional<Error> failure_;               ///< to get one of those
  bool has_news_ = false;                      ///< since the last offers
  bool is_written_ = false;
  bool has_given_up_ = false;
  ArrivingFiles arriving_;  ///< last, since its chunks use the rest
};

}  // namespace

std::vector<FileRecord> write_and_mirror(Group& group, double timeout, Store& store, const Path& folder,
                                         const MirrorRoutes& routes, const WriteFiles& write) {
  Mirror mirror(group, store, folder, routes);
  std::vector<FileRecord> arrived;
  const auto work = [&](const Cancelled& cancelled) {
    try {
      write([&](const std::string& name, const FilePiece& piece) { mirror.send(name, piece, cancelled); }, cancelled);
      arrived = mirror.finish(cancelled);
    } catch (...) {
      mirror.give_up();
      throw;
    }
  };
  run_on_all_ranks(group, timeout, work, [&] { return mirror.take_turns(); });
  return arrived;
}

}  // namespace cairn
