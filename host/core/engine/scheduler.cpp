#include "engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "group/all_ranks.h"

namespace cairn {
namespace {

constexpr const char* kFinishedValue = "cairn/finished";

/// Holds an error back until the rest of the work is done. Later ones are logged.
class FirstError {
 public:
  void attempt(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      if (first_) log::error("{}", error.what());
      if (!first_) first_ = error;
    }
  }

  void rethrow() const {
    if (first_) throw Error(*first_);
  }

 private:
  std::optional<Error> first_;
};

}  // namespace

void Scheduler::start_at(const Progress& progress, const Metrics& metrics) {
  progress_ = progress;
  metrics_ = metrics;
  last_step_end_ = context_.clock();
}

void Scheduler::resume(const Values& values, bool own) {
  Group& group = context_.step_group;
  finished_ = own && values.contains(kFinishedValue);
  for (Entry& entry : entries_) {
    std::set<int64_t> steps;
    run_on_rank_zero(group, context_.timeout, [&] { steps = context_.committer->steps_of(entry.saver.stream()); });
    entry.was_on_disk = any_rank(group, steps.contains(progress_.step));
    entry.trigger.restore(values, entry.values_prefix());
    // A crash between two streams' commits of one step must not leave a hole in the second.
    const bool got_there = any_rank(group, steps.lower_bound(progress_.step) != steps.end());
    entry.scheduled = own && !got_there && values.contains(entry.values_prefix() + "due");
  }
  save_now();
  last_step_end_ = context_.clock();
}

void Scheduler::set_progress(const Progress& progress) {
  const auto& [step, epoch, epoch_step, episode] = progress;
  if (!same_everywhere(context_.step_group, fmt::format("{} {} {} {}", step, epoch, epoch_step, episode)))
    fail(Kind::usage, "the ranks gave set_progress() different counters. Give them all the same.");
  if (progress_ != Progress{}) {
    fail(Kind::usage,
         "set_progress() is for a new run, and this one is at step {} already. Call it before the first step, and "
         "only if resume() has returned step 0.",
         progress_.step);
  }
  if (std::min({step, epoch, epoch_step, episode}) < 0) fail(Kind::usage, "set_progress() takes no negative counter");
  forget_saves();
  start_at(progress, {});
}

/// In the order of the commits, since a snapshot that is read live waits for those before it.
void Scheduler::validate_all() {
  for (Entry& entry : entries_) entry.saver.validate();
}

void Scheduler::validate_alone() {
  for (Entry& entry : entries_) {
    if (!entry.saver.validates_with_others()) {
      entry.saver.validate();
      continue;
    }
    log::warning("{} gives up its save of step {}, which its staging_limit has left unfinished",
                 entry.saver.stream().id, progress_.step);
    entry.saver.reject(Error(Kind::cancelled, "its snapshot was never validated"));
  }
}

std::vector<bool> Scheduler::due(const Step& step) {
  const double now = context_.clock();
  Tick tick{after_step(progress_, step.ends_epoch, step.ends_episode), step.ends_epoch, step.ends_episode,
            now - std::exchange(last_step_end_, now)};
  std::vector<bool> due;
  for (Entry& entry : entries_) {
    if (entry.saver.awaits_validation()) {
      entry.saver.reject(
          Error(Kind::usage,
                "the next step ended with no call to before_update(), so the snapshot may mix two steps. "
                "Call it ahead of the optimizer's step, or use mode = \"async\"."));
    }
    tick.blocked = entry.saver.take_blocked();
    tick.saving = entry.saver.in_flight();
    due.push_back(entry.trigger.due(tick));
  }
  return due;
}

void Scheduler::count(const Ballot& ballot, const Metrics& metrics) {
  progress_ = after_step(progress_, ballot.ends_epoch, ballot.ends_episode);
  metrics_ = metrics;
  finished_ = ballot.finished;
  for (size_t i = 0; i < entries_.size(); ++i) {
    entries_[i].scheduled = ballot.due[i];
    entries_[i].was_on_disk = false;
  }
}

void Scheduler::begin_due_saves(bool failed) {
  if (failed) wait_for_all_commits();
  // All of them first, since each checkpoint stores every stream's schedule.
  for (Entry& entry : entries_) {
    if (entry.scheduled) entry.trigger.saved();
  }
  for (Entry& entry : entries_) {
    if (entry.scheduled) begin_save(entry, entry.saver.stream().mode, false);
  }
}

void Scheduler::save(const std::string& stream) {
  save_now([&](const Entry& entry) { return stream.empty() || entry.saver.stream().id == stream; });
}

void Scheduler::save_to_stop() {
  save_now([](const Entry& entry) { return entry.saver.resumable(); });
}

void Scheduler::save_to_finish(bool stopped) {
  save_now([&](const Entry& entry) {
    return saves_at_finish(entry.saver.resumable(), entry.was_on_disk, stopped && !finished_);
  });
}

void Scheduler::save_before_load(bool mid_step) {
  for (Entry& entry : entries_) entry.scheduled = entry.scheduled && !mid_step;
  save_now();
  for (Entry& entry : entries_) entry.saver.forget_staged_weights();
}

void Scheduler::forget_saves() {
  for (Entry& entry : entries_) {
    entry.saver.forget_saved_step();
    entry.scheduled = entry.was_on_disk = false;
  }
}

/// Saves the streams that are required or scheduled, and leaves no save in flight: one that was still overlapped is
/// dropped and made afresh. This may be the run's last chance, so one's failure does not keep the others from saving.
void Scheduler::save_now(const std::function<bool(const Entry&)>& required) {
  drop_unvalidated();
  FirstError failures;
  failures.attempt([&] { wait_for_all_commits(); });
  for (Entry& entry : entries_) {
    const bool is_required = required && required(entry);
    if ((!is_required && !entry.scheduled) || entry.saver.saved_step() == progress_.step) continue;
    entry.trigger.saved();
    failures.attempt([&] { begin_save(entry, SaveMode::sync, is_required); });
  }
  failures.rethrow();
}

void Scheduler::begin_save(Entry& entry, SaveMode mode, bool required) {
  entry.saver.begin({progress_, metrics_, own_values(), mode, entry.scheduled, required});
  if (entry.saver.holds_training()) validate_all();
  if (mode == SaveMode::sync) entry.saver.block_until_committed();
}

Values Scheduler::own_values() const {
  Values values;
  if (!context_.origin.empty()) values[kOriginValue] = context_.origin.string();
  if (finished_) values[kFinishedValue] = true;
  for (const Entry& entry : entries_) {
    entry.trigger.store(values, entry.values_prefix());
    if (entry.scheduled) values[entry.values_prefix() + "due"] = true;
  }
  return values;
}

void Scheduler::drop_unvalidated() {
  for (Entry& entry : entries_) entry.saver.reject(Error(Kind::cancelled, "its snapshot was never validated"));
}

void Scheduler::wait_for_all_commits() {
  FirstError failures;
  for (Entry& entry : entries_) failures.attempt([&] { entry.saver.wait_for_commit(); });
  failures.rethrow();
}

}  // namespace cairn
