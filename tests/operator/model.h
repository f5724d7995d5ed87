// The truth about all the training that an operator has done, and what Cairn owes them in view of it.
#pragma once

#include <map>
#include <optional>

#include "cairn/config.h"
#include "operator/scan.h"

namespace cairn::test {

/// The state of training after a job's step. Job 0 is the untrained model.
struct State {
  int job = 0;
  int64_t step = 0;

  auto operator<=>(const State&) const = default;
};

class Model {
 public:
  /// Where a job that is not told may start. It may refuse, or must, if histories have diverged.
  struct Outlook {
    std::set<State> starts;
    bool may_refuse = false;
  };
  Outlook outlook(const Scan& folder) const;

  /// Gives the new job's number. `home` numbers its run folder, through any moves.
  int begin_job(const Scan& before, int home, State start, bool rolled_back, bool resumable);
  /// Learns of what the last job has written.
  void end_job(const Scan& after, bool finished);

  /// Throws if the last job has removed something that it should have kept.
  void check_kept(const Scan& before, const Scan& after, const Config& config) const;
  /// Throws if the last job, which has finished, has kept more of its own history than it was asked to.
  void check_pruned(const Scan& after, const Config& config) const;

  State state_of(const Found& checkpoint) const { return saves_.at(checkpoint.manifest).state; }
  bool is_complete(const Found& checkpoint) const { return saves_.at(checkpoint.manifest).complete; }
  /// The job that made the last update before this state.
  State last_update(State state) const;

 private:
  struct Job {
    State start;
    int home = 0;
    bool resumable = false;
    int rollback = 0;              ///< the job that last rolled the run back: this one, an earlier one, or none
    std::set<int> past_rollbacks;  ///< for a job that rolled back: those that it came after
    std::string record_at_start;
    std::string record_at_finish;  ///< empty if it was killed
    std::set<State> met;           ///< what its folder held when it started
    std::set<State> abandoned;     ///< for a job that rolled back: what it knew of
  };
  struct Save {
    State state;
    bool complete = false;
    std::string name;
  };

  bool leads_to(State earlier, State later) const;
  std::set<int> rollbacks_known_to(const Scan& folder) const;
  std::vector<int> last_rollbacks(const Scan& folder) const;
  bool has_heard_of(int job, State state) const;
  bool was_undone_by_a_crash(const Save& save, State now) const;
  std::string why_it_should_stay(const Found& gone, const Scan& after, const Config& config) const;
  int last_job() const { return static_cast<int>(jobs_.size()) - 1; }

  std::vector<Job> jobs_{{}};
  std::map<std::string, Save> saves_;   ///< by manifest
  std::map<std::string, int> records_;  ///< the rollback that each run record tells of
};

}  // namespace cairn::test
