#include "store/remote_reads.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/activity.h"
#include "base/cbor.h"
#include "base/fail.h"
#include "group/all_ranks.h"
#include "group/stall_guard.h"

namespace cairn {
namespace {

/// However many ranks ask, one holds no more chunks than this for them, and as many again that it is sending.
constexpr size_t kMostServed = 4;
/// While no rank is reading, the pause between two rounds grows from the first of these to the second.
constexpr double kShortestRest = 0.0005;
constexpr double kLongestRest = 0.016;

// The flags that go round with the letters.
constexpr uint64_t kSomeRankWorks = 1;
constexpr uint64_t kSomeRankReads = 2;
constexpr uint64_t kSomeRankHasMail = 4;

/// An exchange may name a peer only once, so a peer's second transfer goes in the second, and so on.
void exchange_in_turns(Group& group, const std::vector<Group::Transfer>& sends,
                       const std::vector<Group::Transfer>& receives) {
  std::map<size_t, std::array<std::vector<Group::Transfer>, 2>> turns;
  for (const size_t side : {0, 1}) {
    std::map<int, size_t> count_of_peer;
    for (const Group::Transfer& one : side == 0 ? sends : receives)
      turns[count_of_peer[one.peer]++][side].push_back(one);
  }
  for (const auto& [turn, sides] : turns) group.exchange(sides[0], sides[1]);
}

}  // namespace

void RemoteReads::serve_during(const std::function<void()>& work) {
  if (group_.size() == 1) return work();
  const auto set_working = [&](bool is_working) {
    const std::scoped_lock lock(mutex_);
    is_working_ = is_working;
    if (is_working) closed_.reset();
    changed_.notify_all();
  };
  set_working(true);
  const auto take_part = [&] {
    std::optional<Error> lost_contact = failure_of([&] { take_part_in_rounds(); });
    end_rounds(lost_contact.value_or(Error(Kind::failed, "the other hosts have stopped serving their files")));
    return lost_contact;
  };
  std::future<std::optional<Error>> rounds =
      std::async(std::launch::async, counted_as(WorkScope::current(), take_part));
  try {
    work();
  } catch (...) {
    set_working(false);
    throw;
  }
  set_working(false);
  if (const std::optional<Error> lost_contact = rounds.get()) throw Error(*lost_contact);
}

void RemoteReads::read(int rank, const Path& path, uint64_t offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    // With the start of its first page, a piece must fit in a chunk.
    const size_t count = std::min<size_t>(bytes.size(), kChunkSize - (offset % kDirectAlignment));
    request(rank, {{"read", {path.native(), offset, count}}}, bytes.first(count));
    offset += count;
    bytes = bytes.subspan(count);
  }
}

int RemoteReads::ask_who_has(int rank, const Path& path) {
  return request(rank, {{"who has", path.native()}}, {}).referred_to;
}

RemoteReads::Wanted RemoteReads::request(int rank, Json letter, std::span<std::byte> bytes) {
  std::unique_lock lock(mutex_);
  if (closed_) throw Error(*closed_);
  Wanted wanted{bytes};
  letter["id"] = ++last_id_;
  unsent_.push_back({rank, to_cbor(letter)});
  wanted_[last_id_] = &wanted;
  changed_.notify_all();
  changed_.wait(lock, [&] { return wanted.is_done; });
  if (wanted.failure) throw Error(*wanted.failure);
  return wanted;
}

Json RemoteReads::referral(const Path& path, int asker) const {
  Json answer;
  if (const auto failure = failure_of([&] { answer["rank"] = refer_(path, asker); })) {
    return {{"failure", failure->what()}};
  }
  return answer;
}

void RemoteReads::take_part_in_rounds() {
  for (double pause = kShortestRest;;) {
    wait_for_news(pause);
    std::unique_lock lock(mutex_);
    std::vector<Letter> letters = std::exchange(unsent_, {});
    const std::list<Asked> answered = std::exchange(ready_, {});
    uint64_t flags = (is_working_ ? kSomeRankWorks : 0) | (wanted_.empty() ? 0 : kSomeRankReads) |
                     (letters.empty() && answered.empty() ? 0 : kSomeRankHasMail);
    start_disk_reads();
    lock.unlock();

    deliver(std::move(letters), answered, flags);
    if ((flags & kSomeRankWorks) == 0) return;
    pause = (flags & kSomeRankReads) != 0 ? 0 : std::clamp(2 * pause, kShortestRest, kLongestRest);
    // A rank that waits for its turn is not stuck.
    if ((flags & kSomeRankHasMail) != 0) ++activity();
  }
}

/// A round begins when every rank has come to it. So a rank waits here only if it may soon have something to send, and
/// it does not wait for a read of its own while others are reading, which a pause of 0 says.
void RemoteReads::wait_for_news(double idle_seconds) {
  std::unique_lock lock(mutex_);
  const auto has_news = [&] { return !unsent_.empty() || !ready_.empty() || (reading_.empty() && !is_working_); };
  changed_.wait_for(lock, std::chrono::duration<double>(reading_.empty() ? idle_seconds : kLongestRest), has_news);
}

void RemoteReads::deliver(std::vector<Letter> letters, const std::list<Asked>& answered, uint64_t& flags) {
  std::vector<Group::Transfer> sends;
  for (const Asked& asked : answered) {
    Json answer{{"id", asked.id}};
    if (asked.failure) answer["failure"] = asked.failure->what();
    if (!asked.failure) sends.push_back({asked.peer, asked.bytes});
    letters.push_back({asked.peer, to_cbor(answer)});
  }
  letters = deliver_letters(group_, std::move(letters), flags);
  if (letters.empty() && sends.empty()) return;

  std::vector<Group::Transfer> receives;
  std::vector<uint64_t> done;
  std::unique_lock lock(mutex_);
  for (const auto& [peer, text] : letters) {
    const Json letter = from_cbor(text);
    const uint64_t id = letter.at("id");
    if (const auto read = letter.find("read"); read != letter.end()) {
      waiting_.push_back({peer, id, read->at(0).get<std::string>(), read->at(1), read->at(2)});
      continue;
    }
    if (const auto path = letter.find("who has"); path != letter.end()) {
      Json answer = referral(path->get<std::string>(), peer);
      answer["id"] = id;
      unsent_.push_back({peer, to_cbor(answer)});
      continue;
    }
    Wanted& wanted = *wanted_.at(id);
    wanted.referred_to = letter.value("rank", 0);
    if (letter.contains("failure")) wanted.failure.emplace(Kind::io, letter.at("failure").get<std::string>());
    if (!wanted.failure && !wanted.bytes.empty()) receives.push_back({peer, wanted.bytes});
    done.push_back(id);
  }
  start_disk_reads();
  lock.unlock();

  exchange_in_turns(group_, sends, receives);
  lock.lock();
  for (const uint64_t id : done) wanted_.extract(id).mapped()->is_done = true;
  changed_.notify_all();
}

/// With the lock held.
void RemoteReads::start_disk_reads() {
  while (!waiting_.empty() && reading_.size() + ready_.size() < kMostServed) {
    const auto asked = waiting_.begin();
    reading_.splice(reading_.end(), waiting_, asked);
    disk_threads_.submit([this, asked] {
      asked->failure = failure_of([&] { read_from_disk(*asked); });
      const std::scoped_lock lock(mutex_);
      ready_.splice(ready_.end(), reading_, asked);
      changed_.notify_all();
    });
  }
}

void RemoteReads::read_from_disk(Asked& asked) const {
  const uint64_t skipped = asked.offset % kDirectAlignment;
  asked.buffer = borrow_chunk();
  const std::span pages(asked.buffer->data(), round_up(skipped + asked.count, kDirectAlignment));
  if (open_here_(asked.path)->read(asked.offset - skipped, pages) < skipped + asked.count) {
    fail(Kind::io, "rank {}'s copy of {} is cut short", group_.rank(), asked.path.string());
  }
  asked.bytes = pages.subspan(skipped, asked.count);
}

void RemoteReads::end_rounds(const Error& reason) {
  std::unique_lock lock(mutex_);
  closed_ = reason;
  for (const auto& [id, wanted] : std::exchange(wanted_, {})) *wanted = {.is_done = true, .failure = reason};
  changed_.notify_all();
  if (!reading_.empty()) {
    const StallGuard guard(timeout_);
    changed_.wait(lock, [&] { return reading_.empty(); });
  }
  unsent_.clear();
  waiting_.clear();
  ready_.clear();
}

}  // namespace cairn
