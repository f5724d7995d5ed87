// One run's checkpoints, wherever they are stored. Code above this interface names checkpoints: it does not build
// their paths, rename them or follow links. tests/repository holds every implementation to what is said here.
#pragma once

#include "manifest/manifest.h"
#include "policy/current_line.h"

namespace cairn {

/// Where the files of a checkpoint are, or those of a draft of one.
struct Location {
  Store& store;
  Path path;
};

/// What has been done to a checkpoint since it was listed.
struct Condition {
  bool is_changed = false;  ///< it is gone, its manifest is damaged, or another has its name
  bool is_write_protected = false;
  std::vector<std::string> users_files;  ///< the files in it that are not as Cairn wrote them

  bool allows_removal() const { return !is_changed && !is_write_protected; }
};

/// Every rank has one, and may call begin() from any thread. The other calls come from rank 0, one at a time.
///
/// Making one touches nothing. A change is durable when its call returns. A crash, or a failure of the store, which
/// throws Kind::io, leaves each checkpoint either whole or absent.
class Repository {
 public:
  virtual ~Repository() = default;

  /// Complete after lease() or check_lease().
  virtual const RunSite& site() const = 0;

  // One job at a time may change a run. Reading needs no lease.

  /// Takes the lease until this is destroyed, creates what is missing, and clears away what a crash left. Throws if
  /// another job holds the lease, or if this one cannot write here.
  virtual void lease() = 0;
  /// Throws what lease() would, and changes nothing.
  virtual void check_lease() = 0;
  /// For a job that has the lease and is now sure to start. If an earlier job believes that it still has the lease,
  /// its commits, marks and removals throw Kind::usage from here on.
  virtual void claim() = 0;
  /// Throws that same error if another job has taken over.
  virtual void require_lease() = 0;

  /// Nothing if no job has started here.
  virtual std::optional<RunRecord> read_record() = 0;
  virtual void write_record(const RunRecord& record) = 0;
  /// Replaces a small file of the caller's own, which lies beside the streams.
  virtual void write_file(const std::string& name, std::string_view text) = 0;

  /// The checkpoints, oldest first: those that the last refresh() found, with the changes made through this object
  /// since. It reads nothing.
  virtual const std::vector<Listed>& list() const = 0;
  /// Finds what others have added, moved or deleted, and gives whether they have changed anything since the last
  /// refresh. It may skip the manifests that it has read before, except those in `recheck`.
  virtual bool refresh(const std::vector<Listed>& recheck) = 0;
  /// What has this name in the stream right now.
  virtual Occupant look_up(const std::string& stream, const std::string& name) = 0;
  /// Gives a listed checkpoint's files, to read.
  virtual Location open(const Listed& checkpoint) = 0;
  virtual Condition inspect(const Listed& checkpoint) = 0;

  /// Comes before the ranks write a checkpoint that is to be called `name`, and gives the token that they pass to
  /// begin(). No other save may have used `token`.
  virtual std::string reserve(const std::string& /*stream*/, const std::string& /*name*/, const std::string& token) {
    return token;
  }
  /// Gives the place where ranks write a new checkpoint. Nothing there is listed. Ranks that pass the same token get
  /// the same place. One whose token did not come from reserve() can only be abandoned.
  virtual Location begin(const std::string& stream, const std::string& token) = 0;
  /// Deletes a draft that will not be committed.
  virtual void abandon(const Location& draft) = 0;
  /// Finishes the manifest and makes the draft a checkpoint, in one step, in place of any checkpoint of that name.
  /// Throws unless all the files that the manifest lists are there. A failure leaves what had the name.
  ///
  /// Where nothing can be renamed, it keeps the name that was reserved, with a number added if that was taken. The old
  /// checkpoint then stays until it is removed, and look_up() gives the new one.
  virtual Listed commit(const Location& draft, const std::string& stream, const std::string& name,
                        Manifest& manifest) = 0;
  /// Lets readers find the checkpoint `name` as "latest" or "best", or as neither if `name` is empty. Nothing depends
  /// on these aliases, so a failure is only logged.
  virtual void set_alias(const std::string& stream, const std::string& alias, const std::string& name) = 0;

  /// Keeps whatever is there under a mark such as "damaged" or "branch-2", and frees its name. Gives it as it is now.
  virtual Listed mark(const Listed& occupant, const std::string& mark) = 0;
  /// Moves these files out of a checkpoint that is about to be replaced, and gives the folder that they are now in.
  virtual Path move_out(const Listed& checkpoint, const std::vector<std::string>& users_files) = 0;
  /// Deletes a checkpoint if its condition allows that, and gives the condition. The user's files stay where they are.
  virtual Condition remove(const Listed& checkpoint) = 0;
};

/// What a repository is made from.
struct RunAddress {
  const Config& config;  ///< for the streams, and for the names of keys in messages
  Path path;
  double patience = 0;  ///< seconds to wait for the lease, since a job that was just killed may be slow to let go
  std::string key = "run.dir";  ///< the one that names the path
};

}  // namespace cairn
