#include "cairn/rank_watch.h"

#include "base/clock.h"
#include "distributed/listener.h"
#include "distributed/store_calls.h"

namespace cairn {

RankWatch::RankWatch(const Ranks& ranks, double timeout) : timeout_(timeout) {
  if (!ranks.store || ranks.world_size == 1) return;
  listener_ = Listener::of(ranks, timeout);
  group_ = listener_->add_group();
}

RankWatch::~RankWatch() {
  if (listener_) listener_->leave_group(group_);
}

void RankWatch::run(const std::function<void()>& operation, const std::function<void()>& hang_up) const {
  run_among(Involves::all_ranks, operation, hang_up);
}

void RankWatch::run_among(Involves involves, const std::function<void()>& operation,
                          const std::function<void()>& hang_up) const {
  if (!listener_) return operation();
  const double start = steady_seconds();
  std::string symptom;
  // After a failure the ranks are out of step, and another operation could only wait out the timeout.
  if (!listener_->is_lost()) {
    const bool is_transfer = involves == Involves::some_ranks;
    listener_->advance(group_, is_transfer ? RollCall::kInTransfer : RollCall::kPerOperation);
    try {
      operation();
      if (is_transfer) listener_->advance(group_, -RollCall::kInTransfer);
      return;
    } catch (const std::exception& error) {
      const auto* ours = dynamic_cast<const Error*>(&error);
      if (ours != nullptr && ours->kind() == Kind::usage) throw;
      symptom = first_sentence(error);
    }
  }
  const Error error = listener_->explain(group_, symptom, steady_seconds() - start > timeout_ / 2);
  hang_up();
  throw Error(error);
}

void RankWatch::report_failure(const std::string& cause) const {
  if (listener_) listener_->leave("has failed: " + cause.substr(0, cause.find_last_not_of(". ") + 1));
}

}  // namespace cairn
