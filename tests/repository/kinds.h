// Every kind of Store and of Repository. One that is listed in kinds.cpp gets the contract suite in this folder. A
// durable repository on a disk gets the fault sweeps of tests/faults too, where the hosts' own disks have stories of
// their own. tests/bucket has the sweeps for a bucket.
#pragma once

#include <functional>
#include <ostream>

#include "repository/repository.h"

namespace cairn::test {

struct StoreKind {
  std::string name;
  /// The store must be empty below the path of a new temporary folder. Null for a TestBucket.
  std::function<std::shared_ptr<Store>()> make;
};

struct RepositoryKind {
  std::string name;
  std::function<std::unique_ptr<Repository>(Store&, const RunAddress&)> open;
  bool is_durable = true;  ///< what one object commits, another finds
  bool is_in_bucket = false;
  bool is_on_hosts = false;
  /// For a durable one: lets a second job take the lease while the first still believes that it has it.
  std::function<void(Store&, const Path& run)> lose_lease;
  /// Every folder that has the manifest of the checkpoint at this path.
  std::function<std::vector<Path>(const Path&)> folders_of = [](const Path& path) { return std::vector{path}; };

  /// It cannot replace a checkpoint in one step, so a name that is taken gets a number.
  bool numbers_names() const { return is_in_bucket || is_on_hosts; }
};

std::vector<StoreKind> store_kinds();
std::vector<RepositoryKind> repository_kinds();
RepositoryKind folder_kind();

inline std::ostream& operator<<(std::ostream& out, const StoreKind& kind) { return out << kind.name; }
inline std::ostream& operator<<(std::ostream& out, const RepositoryKind& kind) { return out << kind.name; }

}  // namespace cairn::test
