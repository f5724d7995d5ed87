// A format on some number of ranks, and the jobs that the tests run with it.
#pragma once

#include <ostream>

#include "faults/host_disks.h"
#include "faults/ledger.h"
#include "repository/kinds.h"
#include "store/file_system.h"

namespace cairn::test {

using StorageOfRank = std::function<FileSystem&(int rank)>;
/// What each rank threw, or "".
using Errors = std::vector<std::string>;

/// What one job does between its start and its end.
struct Stint {
  int job = 1;
  bool saves_at_start = true;  ///< which overwrites the checkpoint that it has resumed from
  int steps = 1;               ///< each of which is saved
  bool finishes = true;        ///< or else it only waits for the local stream, and leaves the hosts' files
};

/// For a run with a local stream.
struct Hosts {
  std::string of_rank;  ///< a letter for each rank
  int copies = 2;
  bool with_durable = false;  ///< a stream in the run folder too, which saves every other step
};

struct Scene {
  std::string format;
  int ranks = 1;
  Path root = "/simulated";
  RepositoryKind repository = folder_kind();
  bool with_reference = false;  ///< a second model, which never changes
  Hosts hosts;

  /// "zero_sharded_on_3", or "zero_sharded_on_aab_copies_2"
  std::string name() const;
  bool is_on_hosts() const { return !hosts.of_rank.empty(); }
  bool resumable() const { return format == "ddp_full" || format == "zero_sharded"; }
  Path saves() const { return root / "run/saves"; }
  /// The checkpoint that a "delta_of_model" run starts from.
  Path base_model() const { return root / "model/saves/step-0"; }
  /// One stream, which saves every step and keeps two. On hosts that is the local one, which comes first.
  Config config() const;

  /// The stream in the run folder, as a reader finds it through the repository.
  Shelf shelf() const;

  /// Resumes and trains. It is an error to resume from anything older than what the ledger has.
  Errors train(const StorageOfRank& storage, const Config& config, const Stint& stint, Ledger& ledger) const;
  /// Loads by name, and it is an error to find anything but `expected`.
  Errors load(const StorageOfRank& storage, const Path& checkpoint, Stamp expected) const;
};

/// Each of the formats, or of all formats, on each number of ranks.
std::vector<Scene> scenes(const std::vector<int>& ranks, std::vector<std::string> formats = {});

Scene on_hosts(const std::string& format, const Hosts& hosts);

void require_success(const Errors& errors);

inline std::ostream& operator<<(std::ostream& out, const Scene& scene) { return out << scene.name(); }

}  // namespace cairn::test
