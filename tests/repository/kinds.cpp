#include "repository/kinds.h"

#include "repository/bucket/bucket_repository.h"
#include "repository/folder/lock.h"
#include "repository/hosts_kind.h"
#include "repository/memory/memory_repository.h"
#include "repository/places.h"
#include "store/memory_store.h"

namespace cairn::test {

std::vector<StoreKind> store_kinds() {
  return {{"local", [] { return std::shared_ptr<Store>(std::shared_ptr<void>(), &Store::local()); }},
          {"memory", [] { return std::make_shared<MemoryStore>(); }},
          {"bucket", nullptr}};
}

RepositoryKind folder_kind() {
  return {.name = "folder", .open = open_repository, .lose_lease = [](Store& store, const Path& run) {
            store.remove(run / kLockName);
          }};
}

std::vector<RepositoryKind> repository_kinds() {
  const auto open_dry_run = [](Store& store, const RunAddress& address) {
    return make_memory_repository(open_repository(store, address));
  };
  // Not by deleting it, since its holder would make it again. One that was copied from elsewhere is free to take.
  const auto replace_lease = [](Store& store, const Path& run) {
    const Config config;
    open_repository(store, {config, run.parent_path() / "elsewhere"})->lease();
    store.put(run / kLeaseName, read_text(store, run.parent_path() / "elsewhere" / kLeaseName, kBlockSize));
  };
  return {folder_kind(),
          {.name = "memory", .open = open_dry_run, .is_durable = false},
          {.name = "bucket", .open = open_repository, .is_in_bucket = true, .lose_lease = replace_lease},
          hosts_kind("a", 1),
          hosts_kind("abc", 3),
          hosts_kind("aabc", 2)};
}

}  // namespace cairn::test
