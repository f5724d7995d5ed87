#pragma once

#include <map>

#include "base/warn_once.h"
#include "engine/kept_files.h"
#include "policy/bases.h"
#include "policy/name_clash.h"
#include "repository/repository.h"

namespace cairn {

/// Adds one job's checkpoints to its repository, and removes those that they supersede. policy/ makes the decisions,
/// and this carries them out. Only rank 0 has one.
class Committer {
 public:
  /// A job has one for each lane. Only the one that is given `kept_files` writes those, and the run record.
  Committer(const Config& config, Repository& repository, KeptFiles* kept_files)
      : config_(config), repository_(repository), kept_files_(kept_files) {}

  /// From here on, saves belong to this job's run and branch.
  void begin(JobState job);
  /// The steps that the stream has in this job's history.
  std::set<int64_t> steps_of(const Stream& stream) const;

  struct LastFull {
    Listed checkpoint;
    uint64_t deltas = 0;  ///< how many have been made of it
  };
  /// The newest full checkpoint that the stream has from before `step`.
  std::optional<LastFull> last_full(const Stream& stream, int64_t step);
  /// Keeps a folder that this job will make deltas of from being pruned or replaced.
  void pin(const Path& real_path) { pinned_.add(real_path); }

  /// Names and commits a save, updates the aliases `latest` and `best`, and prunes. Fills in all but the times.
  /// `number` counts the job's saves from 1, in the order of their states.
  SaveStats commit(const Stream& stream, const Location& draft, Manifest& manifest, int64_t number, bool is_scheduled);
  /// Prunes every stream, as a commit in it would.
  void prune_all();

 private:
  bool is_own(const Listed& checkpoint, const Stream& stream) const;
  bool is_base(const Listed& checkpoint) const { return pinned_.contains(checkpoint) || bases_.contains(checkpoint); }
  bool refresh(const std::vector<Listed>& recheck = {});
  void rebuild_index();
  void add_to_index(const Listed& checkpoint);
  void replace_in_index(const Listed& old, const Listed& now);

  void enter_job(Manifest& manifest, const Stream& stream, int64_t number);
  std::optional<Listed> make_way(const Listed& old, const NameDecision& decision, const Manifest& manifest);
  void set_aside(const Listed& occupant, const std::string& mark, std::string_view reason);
  void remove_replaced(const Listed& old);
  void note_if_caught_up(const Summary& committed);
  void set_latest_at_start(const Stream& stream);
  void set_best(const Stream& stream);
  std::vector<Listed> relied_on(const Stream& stream) const;
  void prune(const Stream& stream, std::vector<Path>& pruned);
  bool remove_if_allowed(const Listed& checkpoint);

  const Config& config_;
  Repository& repository_;
  KeptFiles* kept_files_;
  JobState job_;
  bool has_exports_ahead_ = false;  ///< of the last complete checkpoint
  Bases pinned_;
  WarnOnce warn_once_;

  // An index of the repository's list, so that the work of a save does not grow with the age of the run.

  Bases bases_;
  /// For each stream that prunes: its own checkpoints that are not archived, oldest first.
  std::map<std::string, std::vector<Listed>> unarchived_;
};

/// Marks a checkpoint as damaged, and says so.
Listed mark_damaged(Repository& repository, const Listed& checkpoint, const std::string& damage);

}  // namespace cairn
