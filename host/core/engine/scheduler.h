#pragma once

#include <ranges>

#include "engine/ballot.h"
#include "engine/stream_saver.h"
#include "policy/schedule.h"

namespace cairn {

/// Counts the steps, decides which streams save at each, and keeps their saves in order. For the training thread.
/// A call that saves or validates is collective.
class Scheduler {
 public:
  explicit Scheduler(SaveContext& context) : context_(context) {}
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler() { drop_unvalidated(); }

  /// In the order in which each lane saves them. The saver must outlive this.
  void add(StreamSaver& saver) { entries_.push_back({saver, Trigger(saver.stream().every)}); }
  Progress progress() const { return progress_; }
  /// Whether the step that last ended was the one that completed training.
  bool finished() const { return finished_; }

  void start_at(const Progress& progress, const Metrics& metrics);
  /// Takes the schedules up from a checkpoint's values. If that is the run's `own`, finds the saves that it missed.
  void resume(const Values& values, bool own, bool is_local);
  void make_up_missed_saves();
  /// Moves the counters of a run that has not begun. Collective.
  void set_progress(const Progress& progress);

  /// Returns once the tensors may change.
  void validate_all();
  /// The same with no other rank's help, for a rank that is leaving. It drops a snapshot that would need some.
  void validate_alone();
  /// The streams that this rank finds due at a step that has just ended.
  std::vector<bool> due(const Step& step);
  /// Counts that step as the ranks have agreed.
  void count(const Ballot& ballot, const Metrics& metrics);
  /// Leaves what it can to the background. With `failed`, first throws a failure that some rank has seen.
  void begin_due_saves(bool failed);

  // These make the saves that are due too, and leave none in flight.

  /// Saves one stream, or all of them if `stream` is empty. For a local one, it waits for no durable save.
  void save(const std::string& stream);
  /// These two save a local stream only if no durable one has taken the state.
  void save_to_stop();
  void save_to_finish(bool stopped);
  /// In the middle of a step, the saves that were due are dropped, since the state is no longer that of their step.
  void save_before_load(bool mid_step);

  /// Whether a durable stream has committed the present state. Ask when no save is in flight.
  bool is_state_durable() const;

  /// The state has been changed by a load, so no stream has it.
  void forget_saves();
  /// The local checkpoints have been deleted.
  void forget_local_saves();

 private:
  struct Entry {
    std::string values_prefix() const { return "cairn/streams/" + saver.stream().id + "/"; }
    bool is_local() const { return cairn::is_local(saver.stream()); }

    StreamSaver& saver;
    Trigger trigger;
    bool scheduled = false;    ///< at the step that last ended
    bool was_on_disk = false;  ///< the stream had that step when the run resumed
    bool is_overdue = false;   ///< a crash has cut its last save short, and the run has resumed from after that
    int64_t number = 0;        ///< of its next save
  };
  using Choice = std::function<bool(const Entry&)>;
  class FirstError;

  auto local_entries() { return std::views::filter(entries_, &Entry::is_local); }
  auto durable_entries() { return std::views::filter(entries_, std::not_fn(&Entry::is_local)); }

  void number_saves(const Choice& saves);
  Entry* lender_for(const Entry& borrower);
  void save_now(const Choice& required = {});
  void save_last(const Choice& required);
  void save_local(const Choice& required);
  void save_in_lane(bool local, const Choice& required, FirstError& failures);
  void begin_save(Entry& entry, SaveMode mode, bool required, StreamSaver* lender = nullptr);
  Values own_values() const;
  void drop_unvalidated();
  void wait_for_all_commits();

  SaveContext& context_;
  std::vector<Entry> entries_;
  std::vector<Entry*> in_order_begun_;
  Progress progress_;
  Metrics metrics_;
  int64_t saves_numbered_ = 0;
  bool finished_ = false;
  double last_step_end_ = 0;
};

}  // namespace cairn
