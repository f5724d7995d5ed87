#pragma once

#include "policy/job.h"
#include "repository/hosts/crew.h"
#include "repository/hosts/holdings.h"

namespace cairn {

/// What rank 0 knows of the hosts' folders: their last report, with the changes that it has ordered since.
class Inventory {
 public:
  /// `site` must outlive it.
  Inventory(Crew& crew, const RunSite& site) : crew_(crew), site_(site) {}

  /// All that the hosts have anything of, whole or not, oldest first.
  const std::vector<Spread>& holdings() const { return holdings_; }
  /// Those of them that the repository lists.
  const std::vector<Listed>& listed() const { return listed_; }
  /// Null if the hosts have nothing of it. The pointer is good until the next change.
  const Spread* find(const Listed& checkpoint) const;
  /// Whether any host has a sound manifest at this path.
  bool has_manifest_at(const Path& path) const;
  /// Whether any host has anything of this name.
  bool is_taken(const std::string& stream, const std::string& name) const;

  bool is_this_folders(const Spread& checkpoint) const;
  /// Whether it is Cairn's to delete, as it is not whole or the job does not go on from it. None is before set_job().
  bool is_leftover(const Spread& checkpoint) const;
  const JobState& job() const { return job_.value(); }
  void set_job(JobState job);

  /// Takes the place of all that was known, and gives whether that has changed listed(). It asks the hosts for the
  /// manifests that are new to it, and to count the copies where their files have changed. So it must be called within
  /// Crew::lead().
  bool take_report(const Reply& report);
  /// For a name that hosts may have from now on, whether or not its commit succeeds.
  void take_name(const Listed& checkpoint) { taken_names_.insert(checkpoint.short_name()); }
  void add(Spread checkpoint);
  void erase(const Listed& checkpoint, bool its_folder_stays);

 private:
  FetchedManifest manifest_of(const Part& part);
  FetchedManifest fetch_manifest(int host, const Part& part);
  void count_copies(Spread& checkpoint);
  void list_again();

  Crew& crew_;
  const RunSite& site_;
  std::optional<JobState> job_;
  std::vector<Spread> holdings_;
  std::vector<Listed> listed_;
  std::set<std::string> taken_names_;                                       ///< as STREAM/NAME
  std::map<std::string, std::shared_ptr<const SharedManifest>> manifests_;  ///< by commit
};

}  // namespace cairn
