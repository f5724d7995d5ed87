#include "save/live_reader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/activity.h"
#include "base/fail.h"
#include "state/cast.h"

namespace cairn {

std::shared_ptr<void> LiveReader::begin_reading(uint64_t bytes) {
  std::unique_lock lock(mutex_);
  if (bytes > unread_) {
    fail(Kind::failed, "the plugin asked for some bytes twice, which staging_limit does not allow. Raise the limit.");
  }
  if (revoked_) throw Error(*revoked_);
  unread_ -= bytes;
  ++readers_;
  lock.unlock();
  return {nullptr, [this](void* /*nothing*/) {
            const std::scoped_lock again(mutex_);
            --readers_;
            if (finished() || revoked_) changed_.notify_all();
          }};
}

std::shared_ptr<const std::byte> LiveReader::acquire(const ItemRange& range, std::span<const std::byte> rest) {
  const uint64_t size = element_size(plan_.items[range.item].dtype);
  int64_t missing = range.end - range.begin;
  const uint64_t bytes = missing * size;
  const std::shared_ptr<void> reading = begin_reading(bytes);
  const std::vector<Plan::Move> moves = moves_within(plan_.copies, {&range, 1});
  if (rest.empty() && moves.size() == 1 && moves[0].count == missing && tensors_.can_lend(moves[0])) {
    const std::shared_ptr<const std::byte> lent = tensors_.elements(moves[0]);
    return {lent.get(), [reading, lent](const std::byte* /*data*/) {}};
  }

  const std::shared_ptr<std::byte[]> pieced = std::make_unique_for_overwrite<std::byte[]>(bytes + rest.size());
  for (const Plan::Move& move : moves) {
    tensors_.pack(move, pieced.get() + ((move.to - range.begin) * size));
    missing -= move.count;
  }
  if (missing > 0) fetch({range, pieced.get()});
  std::ranges::copy(rest, pieced.get() + bytes);
  return {pieced, pieced.get()};
}

void LiveReader::fetch(Request request) {
  std::unique_lock lock(mutex_);
  requests_.push_back(&request);
  changed_.notify_all();
  changed_.wait(lock, [&] { return request.answered || revoked_.has_value(); });
  std::erase(requests_, &request);
  if (!request.answered) throw Error(revoked_.value());
}

void LiveReader::throw_if_revoked() {
  const std::scoped_lock lock(mutex_);
  if (revoked_) throw Error(*revoked_);
}

void LiveReader::close() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

void LiveReader::serve(Group& group, const Pack& pack, bool gathers) {
  // With `gathers`, other ranks may be waiting for this rank's elements, so it checks in with them more often.
  const std::chrono::milliseconds beat(gathers ? 1 : 100);
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, beat, [&] { return finished() || !requests_.empty(); });
    const std::vector<Request*> requests = std::exchange(requests_, {});
    std::array<uint64_t, 3> counts{requests.size(), !finished(), closed_};
    lock.unlock();
    group.sum(counts);
    const auto [asked, unfinished, closed] = counts;
    if (unfinished == 0) return;
    // The ranks finish writing together, so if the plugin is still reading, the save has failed elsewhere.
    if (closed > 0) return revoke(Error(Kind::cancelled, "the save failed on another rank"));
    if (asked == 0) continue;
    answer(group, pack, requests);
    ++activity();
    lock.lock();
    for (Request* request : requests) request->answered = true;
    changed_.notify_all();
  }
}

void LiveReader::answer(Group& group, const Pack& pack, const std::vector<Request*>& requests) const {
  std::vector<ItemRange> ranges(requests.size());
  std::ranges::transform(requests, ranges.begin(), &Request::range);
  gather_items(group, plan_, ranges, pack, [&](size_t range, const Plan::Move& move) {
    return requests[range]->destination + ((move.to - ranges[range].begin) * element_size(move.dtype));
  });
}

void LiveReader::revoke(const Error& reason) {
  std::unique_lock lock(mutex_);
  revoked_ = reason;
  changed_.notify_all();
  changed_.wait(lock, [&] { return readers_ == 0; });
}

}  // namespace cairn
