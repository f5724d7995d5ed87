// The job that left tests/golden/1.6, and that goes on from it.
#pragma once

#include "core/plain_state.h"
#include "core/thread_group.h"
#include "support/test_bucket.h"

namespace cairn::test {

/// The run folder is in a bucket, since a local checkpoint counts only for the run folder that saved it, and a URL is
/// the same wherever the bucket's files lie.
inline constexpr const char* kGoldenRun = "dir://golden/run";

inline Config hosts_job_config(const Path& root) {
  return {.dir = kGoldenRun,
          .plugin_dirs = {kStoragePlugins},
          .streams = {{.id = "durable", .plugin = "zero_sharded", .every = {.steps = 2}, .mode = SaveMode::sync},
                      {.id = "fast",
                       .plugin = "zero_sharded",
                       .every = {.steps = 1},
                       .keep = {.last = 1},
                       .mode = SaveMode::sync,
                       .local = {.dir = root / "hosts/{host}", .copies = 2}}}};
}

/// Runs one rank on each host, with a sharded weight and slot. Only the last host uses `last_disk`. Gives what each
/// threw, or "".
inline std::vector<std::string> run_hosts_job(const Path& root, const std::vector<std::string>& hosts, Store& last_disk,
                                              const std::function<void(PlainState&, Engine&)>& body) {
  const Mesh mesh{.sharding = static_cast<int>(hosts.size())};
  return run_ranks(mesh.size(), [&](Group& steps, Group& commits, Group& local) {
    PlainState state(mesh, steps.rank());
    const Placement sharded{.shape = std::vector<int64_t>{6, 5}, .flat = Placement::Flat{}};
    state.add({.model = "default", .name = "w", .shape = {6, 5}}, sharded);
    state.add({.model = "default", .name = "w", .slot = "exp_avg", .role = Role::slot, .shape = {6, 5}}, sharded);
    Engine engine(hosts_job_config(root), mesh, steps, commits, state,
                  {.store = steps.rank() + 1 == steps.size() ? last_disk : Store::local(),
                   .connect_local_group = [&]() -> Group& { return local; },
                   .host = hosts[steps.rank()]});
    body(state, engine);
  });
}

}  // namespace cairn::test
