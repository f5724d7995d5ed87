#include "repository/kinds.h"

#include "repository/folder/lock.h"
#include "repository/memory/memory_repository.h"
#include "repository/places.h"
#include "store/memory_store.h"

namespace cairn::test {

std::vector<StoreKind> store_kinds() {
  return {{"local", [] { return std::shared_ptr<Store>(std::shared_ptr<void>(), &Store::local()); }},
          {"memory", [] { return std::make_shared<MemoryStore>(); }}};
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
  return {folder_kind(), {.name = "memory", .open = open_dry_run, .is_durable = false}};
}

}  // namespace cairn::test
