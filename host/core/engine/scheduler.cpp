#include "engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "group/alike.h"
#include "group/all_ranks.h"

namespace cairn {
namespace {

constexpr const char* kFinishedValue = "cairn/finished";

}  // namespace

/// Holds an error back until the rest of the work is done. Later ones are logged.
class Scheduler::FirstError {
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

void Scheduler::start_at(const Progress& progress, const Metrics& metrics) {
  progress_ = progress;
  metrics_ = metrics;
  last_step_end_ = context_.clock();
}

void Scheduler::resume(const Values& values, bool own, bool is_local) {
  Group& group = context_.step_group;
  finished_ = own && values.contains(kFinishedValue);
  for (Entry& entry : entries_) {
    std::set<int64_t> steps;
    const Stream& stream = entry.saver.stream();
    run_on_rank_zero(group, context_.timeout, [&] { steps = context_.lane_of(stream).committer->steps_of(stream); });
    // Weights may have been loaded between two saves of one step, and finishing deletes the local one.
    const bool may_differ = is_local && !entry.is_local() && entry.saver.complete();
    entry.was_on_disk = any_rank(group, steps.contains(progress_.step)) && !may_differ;
    entry.trigger.restore(values, entry.values_prefix());
    // A crash between two streams' commits of one step must not leave a hole in the second. In a local stream, a hole
    // does no harm, whereas a save would give up the newer checkpoints of any hosts that are away.
    const bool got_there = any_rank(group, steps.lower_bound(progress_.step) != steps.end());
    entry.scheduled = own && !got_there && !entry.is_local() && values.contains(entry.values_prefix() + "due");
    const auto begun = values.find(entry.values_prefix() + "begun");
    const int64_t* const step = own && begun != values.end() ? std::get_if<int64_t>(&begun->second) : nullptr;
    if (step == nullptr || entry.scheduled) continue;
    entry.is_overdue = !any_rank(group, steps.lower_bound(*step) != steps.end());
    if (entry.is_overdue && group.leads()) {
      log::warning("{} did not finish its save of step {}, so it saves after the next step", stream.id, *step);
    }
  }
}

void Scheduler::make_up_missed_saves() {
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
  for (Entry* entry : in_order_begun_) entry->saver.validate();
}

void Scheduler::validate_alone() {
  for (Entry* entry : in_order_begun_) {
    if (!entry->saver.validates_with_others()) {
      entry->saver.validate();
      continue;
    }
    log::warning("{} gives up its save of step {}, which its staging_limit has left unfinished",
                 entry->saver.stream().id, progress_.step);
    entry->saver.reject(Error(Kind::cancelled, "its snapshot was never validated"));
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
    const bool is_overdue = std::exchange(entry.is_overdue, false);
    due.push_back(entry.trigger.due(tick) || is_overdue);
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
  number_saves(&Entry::scheduled);
  std::vector<std::pair<Entry*, Entry*>> borrowers;  // with their lenders
  for (Entry& entry : local_entries()) {
    if (!entry.scheduled) continue;
    if (Entry* const lender = lender_for(entry)) {
      borrowers.emplace_back(&entry, lender);
    } else {
      begin_save(entry, entry.saver.stream().mode, false);
    }
  }
  for (Entry& entry : durable_entries()) {
    if (entry.scheduled) begin_save(entry, entry.saver.stream().mode, false);
    for (const auto& [borrower, lender] : borrowers) {
      if (lender == &entry) begin_save(*borrower, borrower->saver.stream().mode, false, &entry.saver);
    }
  }
}

/// Lanes commit in no order, so this is what tells the newest checkpoint. Of two with the same state, the local one
/// counts as the newer, since it loads faster.
void Scheduler::number_saves(const Choice& saves) {
  for (const bool local : {false, true}) {
    for (Entry& entry : entries_) {
      if (entry.is_local() == local && saves(entry)) entry.number = ++saves_numbered_;
    }
  }
}

/// The durable stream whose snapshot a local one can use without waiting for any durable save. The durable stream takes
/// it, since that needs it for longer. Collective.
Scheduler::Entry* Scheduler::lender_for(const Entry& borrower) {
  bool is_busy = false;
  for (Entry& entry : durable_entries()) {
    if (!entry.scheduled) continue;
    if (entry.saver.may_hold_training()) return nullptr;
    is_busy = is_busy || entry.saver.in_flight();
    if (entry.saver.can_lend_to(borrower.saver)) return any_rank(context_.step_group, is_busy) ? nullptr : &entry;
  }
  return nullptr;
}

void Scheduler::save(const std::string& stream) {
  const auto is_named = [&](const Entry& entry) { return stream.empty() || entry.saver.stream().id == stream; };
  std::ranges::any_of(durable_entries(), is_named) ? save_now(is_named) : save_local(is_named);
}

void Scheduler::save_to_stop() {
  save_last([](const Entry& entry) { return entry.saver.resumable(); });
}

bool Scheduler::is_state_durable() const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return !entry.is_local() && entry.saver.complete() &&
           (entry.was_on_disk || entry.saver.saved_step() == progress_.step);
  });
}

void Scheduler::save_to_finish(bool stopped) {
  save_last([&](const Entry& entry) {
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

void Scheduler::forget_local_saves() {
  for (Entry& entry : local_entries()) {
    entry.saver.forget_saved_step();
    entry.was_on_disk = false;
  }
}

/// Saves the streams that are required or scheduled, and leaves no save in flight: one that was still overlapped is
/// dropped and made afresh. This may be the run's last chance, so one's failure does not keep the others from saving.
void Scheduler::save_now(const Choice& required) {
  drop_unvalidated();
  number_saves([&](const Entry& entry) { return entry.scheduled || (required && required(entry)); });
  FirstError failures;
  save_in_lane(true, required, failures);
  save_in_lane(false, required, failures);
  failures.rethrow();
}

/// The same for a job that is about to end. Its hosts may go with it, so the time that is left is the durable streams'.
void Scheduler::save_last(const Choice& required) {
  drop_unvalidated();
  number_saves([&](const Entry& entry) { return entry.scheduled || required(entry); });
  FirstError failures;
  save_in_lane(false, required, failures);
  const bool is_durable = is_state_durable();
  for (Entry& entry : local_entries()) entry.scheduled = entry.scheduled && !is_durable;
  save_in_lane(true, is_durable ? Choice() : required, failures);
  failures.rethrow();
}

/// The same, but durable saves stay in the background.
void Scheduler::save_local(const Choice& required) {
  std::vector<Entry*> dropped;
  for (Entry& entry : durable_entries()) {
    if (entry.saver.awaits_validation()) dropped.push_back(&entry);
  }
  drop_unvalidated();
  number_saves([&](const Entry& entry) { return entry.is_local() && (entry.scheduled || required(entry)); });
  FirstError failures;
  save_in_lane(true, required, failures);
  for (Entry* entry : dropped) failures.attempt([&] { begin_save(*entry, SaveMode::async, false); });
  failures.rethrow();
}

void Scheduler::save_in_lane(bool local, const Choice& required, FirstError& failures) {
  auto lane = std::views::filter(entries_, [&](const Entry& entry) { return entry.is_local() == local; });
  for (Entry& entry : lane) failures.attempt([&] { entry.saver.wait_for_commit(); });
  for (Entry& entry : lane) {
    const bool is_required = required && required(entry);
    if ((!is_required && !entry.scheduled) || entry.saver.saved_step() == progress_.step) continue;
    entry.trigger.saved();
    failures.attempt([&] { begin_save(entry, SaveMode::sync, is_required); });
  }
}

void Scheduler::begin_save(Entry& entry, SaveMode mode, bool required, StreamSaver* lender) {
  std::erase(in_order_begun_, &entry);
  in_order_begun_.push_back(&entry);
  entry.saver.begin({progress_, entry.number, metrics_, own_values(), mode, entry.scheduled, required}, lender);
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
    // A local checkpoint can overtake a durable save, which a crash then leaves undone.
    if (context_.local == nullptr || entry.is_local() || !entry.saver.saved_step()) continue;
    values[entry.values_prefix() + "begun"] = *entry.saver.saved_step();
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
