// What a run folder's checkpoints say of its history. Folders get copied, merged and restored from backups, so the
// run record is not the only evidence, and may be stale or missing. These are pure functions of a listing.
#pragma once

#include "manifest/listed.h"
#include "manifest/run_record.h"

namespace cairn {

/// Whether its job saved `checkpoint` within `steps`.
bool reaches(const JobSteps& steps, const Summary& checkpoint);
/// Makes `steps` reach it.
void extend(JobSteps& steps, const Summary& checkpoint);
/// The history of a job that goes on from `checkpoint`.
History history_after(const Summary& checkpoint);
/// The same, but it leaves out those of `listed` that 1.0 saved in another copy of the run, as far as that shows.
History history_after(const Summary& checkpoint, const std::vector<Listed>& listed);
/// Whether training that has this history makes `checkpoint` out of date. Nothing else may be pruned or replaced.
bool follows(const History& history, const Summary& checkpoint);
/// Whether the history has it in any of its parts.
bool has_met(const History& history, const Summary& checkpoint);
/// Whether the job that saved `later` went on from `earlier`, or had met it and could not.
bool accounts_for(const Summary& later, const Summary& earlier);

/// The run folder that a listing was made in.
struct RunSite {
  Path path;  ///< as the user spelt it
  FolderId folder;
  std::set<std::string> streams;  ///< the configured ones, as far as they are known
  /// The streams whose folders lie outside this one, where another run folder may lead too.
  std::set<std::string> streams_elsewhere;

  bool in_a_stream(const Listed& one) const { return streams.contains(one.stream()); }
  /// Whether it was saved in this run folder or in one that it is a copy of. A conversion was not, and neither
  /// was a checkpoint that someone keeps beside the streams for comparison.
  bool is_witness(const Listed& one) const;
};

/// The stored record, brought up to date if a checkpoint shows that a later branch has been opened. Without one, the
/// record that the streams' checkpoints imply, if there are any. `listed` is oldest first, here and below.
std::optional<RunRecord> current_record(std::optional<RunRecord> stored, const std::vector<Listed>& listed,
                                        const RunSite& site);

/// Where the current branch has got to.
struct Line {
  History history;  ///< up to and including its newest checkpoint
  /// Empty, unless histories have diverged. Then it has the newest checkpoint of each.
  std::vector<Listed> diverged;
};

enum class Among : uint8_t { all, complete };
Line current_line(const RunRecord& record, const std::vector<Listed>& listed, const RunSite& site, Among among);

enum class Relation : uint8_t { current, abandoned, diverged, foreign };
Relation relation_of(const Listed& one, const RunRecord& record, const Line& line, const RunSite& site);

/// A line for each of `ends`, to show in a message.
std::string describe_ends(const std::vector<Listed>& ends);

}  // namespace cairn
