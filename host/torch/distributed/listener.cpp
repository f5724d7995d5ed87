#include "distributed/listener.h"

#include <map>

#include "base/log.h"
#include "distributed/store_calls.h"
#include "group/stall_guard.h"

namespace cairn {
namespace {

/// Rank 0 serves the store, or under torchrun its machine does, and it never leaves before the verdict.
constexpr const char* kStoreLost = "rank 0 has died, is stopped or cannot be reached: the store does not answer";

Error giving_up(int rank, const std::string& cause) {
  return {Kind::failed, fmt::format("{}. So rank {} gives up.", cause, rank)};
}

RollCall join_roll_call(const Ranks& ranks, double timeout) {
  try {
    return call_with_timeout(timeout, [ranks] { return RollCall(ranks); });
  } catch (const std::exception& error) {
    throw giving_up(ranks.rank, fmt::format("{} ({})", kStoreLost, first_sentence(error)));
  }
}

}  // namespace

std::shared_ptr<RankWatch::Listener> RankWatch::Listener::of(const Ranks& ranks, double timeout) {
  static std::mutex mutex;
  // By rank too, since ranks may be threads of one process.
  static std::map<std::pair<const c10d::Store*, int>, std::weak_ptr<Listener>> listeners;
  const std::scoped_lock lock(mutex);
  std::erase_if(listeners, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Listener>& known = listeners[{ranks.store.get(), ranks.rank}];
  std::shared_ptr<Listener> listener = known.lock();
  if (!listener || listener->has_verdict()) known = listener = std::make_shared<Listener>(ranks, timeout);
  return listener;
}

RankWatch::Listener::Listener(const Ranks& ranks, double timeout)
    : rank_(ranks.rank), roll_call_(join_roll_call(ranks, timeout)), thread_(listen, roll_call_, shared_, timeout) {}

RankWatch::Listener::~Listener() {
  const bool was_told = conclusion_.has_value();
  leave(RollCall::kHasLeft);
  // The exception may be a bare "connection closed", from a group of the program's own that has no watch.
  const bool is_worth_logging = !was_told && !conclusion_->text.empty() && !conclusion_->blames_departure;
  if (is_worth_logging && std::uncaught_exceptions() > 0) log::error("{}.", conclusion_->text);
  has_verdict() ? thread_.join() : thread_.detach();
}

void RankWatch::Listener::listen(const RollCall& roll_call, const std::shared_ptr<Shared>& shared, double timeout) {
  RollCall::Verdict verdict;
  try {
    verdict = roll_call.attend([&](size_t group) {
      const std::scoped_lock lock(shared->mutex);
      return group < shared->positions.size() ? shared->positions[group] : 0;
    });
  } catch (const std::exception&) {
    verdict.text = kStoreLost;
  }
  shared->verdict.set_value(verdict);
  if (!verdict.is_failure) return;
  // The other ranks have given up. If this one is stuck, it may never notice, so its process is ended.
  if (!is_ready_within(timeout, shared->noticed.get_future())) {
    end_process(fmt::format("it is still held up, {} s after the other ranks gave up. {}", timeout, verdict.text));
  }
}

size_t RankWatch::Listener::add_group() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->positions.push_back(0);
  return shared_->positions.size() - 1;
}

void RankWatch::Listener::advance(size_t group, int64_t distance) {
  const std::scoped_lock lock(shared_->mutex);
  shared_->positions[group] += distance;
}

void RankWatch::Listener::leave_group(size_t group) {
  const std::scoped_lock lock(shared_->mutex);
  shared_->positions[group] = RollCall::kLeft;
}

Error RankWatch::Listener::explain(size_t group, const std::string& symptom, bool has_waited) {
  const std::scoped_lock lock(concluding_);
  if (error_) return *error_;
  lost_ = true;
  log::debug("rank {} calls the roll: {}", rank_, symptom);
  // If the operation failed without waiting, the fault is this rank's, and not that of a rank that is a little behind.
  const std::string reason = has_waited ? "" : "has failed in a collective: " + symptom;
  const std::string verdict =
      conclude([group, reason](const RollCall& roll_call) { roll_call.call_about(group, reason); }).text;
  const std::string no_rank = "every rank answers, so the fault is in the network or in the call itself: " + symptom;
  return error_.emplace(giving_up(rank_, verdict.empty() ? no_rank : verdict));
}

void RankWatch::Listener::leave(const std::string& reason) {
  const std::scoped_lock lock(concluding_);
  conclude([reason](const RollCall& roll_call) { roll_call.call_to_leave(reason); });
}

bool RankWatch::Listener::has_verdict() const {
  return verdict_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

const RollCall::Verdict& RankWatch::Listener::conclude(const std::function<void(const RollCall&)>& call) {
  if (conclusion_) return *conclusion_;
  shared_->noticed.set_value();
  try {
    if (!has_verdict()) call_with_timeout(RollCall::kRoundSeconds, [roll_call = roll_call_, call] { call(roll_call); });
  } catch (const std::exception& error) {
    // The store may have ended just after another rank's call was judged, so the listening thread may still have a
    // verdict.
    log::debug("could not call the roll: {}", first_sentence(error));
  }
  return conclusion_.emplace(
      is_ready_within(3 * RollCall::kRoundSeconds + 1, verdict_) ? verdict_.get() : RollCall::Verdict{kStoreLost});
}

}  // namespace cairn
