#include "faults/scene.h"

#include "base/fail.h"
#include "core/thread_group.h"

namespace cairn::test {
namespace {

/// The formats also share out the three modes, and files small enough that several ranks write some.
const std::map<std::string, Stream> kFormats{
    {"ddp_full", {.plugin = "ddp_full", .mode = SaveMode::async}},
    {"zero_sharded", {.plugin = "zero_sharded", .mode = SaveMode::sync}},
    {"export_plain",
     {.plugin = "hf_export",
      .mode = SaveMode::overlap,
      .options = {{"compression", "none"}, {"max_shard_size", int64_t{50}}}}},
    {"export_zstd", {.plugin = "hf_export", .mode = SaveMode::async, .options = {{"compression", "zstd"}}}},
    {"export_planes", {.plugin = "hf_export", .mode = SaveMode::sync, .options = {{"compression", "planes"}}}},
    {"delta_of_last_full",
     {.plugin = "hf_export", .mode = SaveMode::sync, .options = {{"delta", "last_full"}, {"full_every", int64_t{2}}}}},
    {"delta_of_model", {.plugin = "hf_export", .mode = SaveMode::sync, .options = {{"delta", "base_model"}}}}};

Stamp check_resumed(const StampedState& state, const Start& start, const Promises& promises) {
  const Stamp stamp = start.checkpoint.empty() ? Stamp() : state.get(LoadMode::train);
  const auto is_newest = [&](const std::vector<Stamp>& committed) {
    return committed.empty() || stamp >= committed.back();
  };
  if (stamp.step == start.step && is_newest(promises.committed) && is_newest(promises.on_hosts)) return stamp;
  fail(Kind::failed, "resumed at step {} with {}, which is not the newest", start.step, stamp.text());
}

}  // namespace

std::string Scene::name() const {
  if (!is_on_hosts()) return fmt::format("{}_on_{}", format, ranks);
  return fmt::format("{}_on_{}_copies_{}{}", format, hosts.of_rank, hosts.copies,
                     hosts.with_durable ? "_and_durable" : "");
}

Config Scene::config() const {
  Stream stream = kFormats.at(format);
  stream.id = saves().filename();
  stream.every.steps = 1;
  stream.keep.last = 2;
  Config config{.dir = saves().parent_path(), .streams = {stream}};
  if (format == "delta_of_model") config.resume = {.from = base_model(), .mode = LoadMode::weights};
  if (!is_on_hosts()) return config;
  config.streams[0].id = kLocalStream;
  config.streams[0].local = {kLocalDir, hosts.copies};
  stream.every.steps = 2;
  if (hosts.with_durable) config.streams.push_back(stream);
  return config;
}

Shelf Scene::shelf() const {
  return {.folder = saves(), .list = [open = repository.open, config = config()](Store& store, const Path& /*folder*/) {
            const std::unique_ptr<Repository> reader = open(store, {config, config.dir});
            reader->refresh({});
            return reader->list();
          }};
}

Errors Scene::train(const StorageOfRank& storage, const Config& config, const Stint& stint, Ledger& ledger) const {
  const Promises promises = ledger.read();
  return run_ranks(ranks, [&](Group& steps, Group& commits, Group& local) {
    StampedState state(steps.rank(), ranks, with_reference);
    Engine engine(config, state.mesh, steps, commits, state.tracked,
                  {.store = storage(steps.rank()),
                   .open_repository = repository.open,
                   .connect_local_group = [&]() -> Group& { return local; },
                   .host = is_on_hosts() ? hosts.of_rank.substr(steps.rank(), 1) : "host"});
    const Start start = engine.resume();
    const bool has_resumed = resumable() && config.resume.mode == LoadMode::train;
    const Stamp resumed = has_resumed ? check_resumed(state, start, promises) : Stamp();
    engine.on_saved([&](const SaveStats& saved) {
      // A stream that lacks the step that the other has got to saves it before the state is stamped anew.
      const bool is_made_up_for = saved.step == start.step && !stint.saves_at_start;
      const Stamp stamp = is_made_up_for ? resumed : Stamp{stint.job, static_cast<int>(saved.step)};
      saved.stream == kLocalStream ? ledger.note_on_hosts(stamp) : ledger.note(stamp);
    });

    Stamp stamp{stint.job, static_cast<int>(start.step)};
    state.set(stamp);
    if (stint.saves_at_start) engine.save("");
    for (int done = 0; done < stint.steps; ++done) {
      engine.before_update();
      ++stamp.step;
      state.set(stamp);
      engine.end_step({});
    }
    if (stint.steps == 0) return;
    if (!stint.finishes) return engine.save(kLocalStream);
    ledger.note_last_state(stamp);
    engine.finish();
  });
}

Errors Scene::load(const StorageOfRank& storage, const Path& checkpoint, Stamp expected) const {
  const LoadMode mode = resumable() ? LoadMode::train : LoadMode::weights;
  return run_ranks(ranks, [&](Group& steps, Group& commits) {
    StampedState state(steps.rank(), ranks, with_reference);
    const Config config{.resume = {.from = checkpoint, .mode = mode}};
    Engine(config, state.mesh, steps, commits, state.tracked, {storage(steps.rank())}).resume();
    if (state.get(mode) != expected) fail(Kind::failed, "loaded {}", state.get(mode).text());
  });
}

std::vector<Scene> scenes(const std::vector<int>& ranks, std::vector<std::string> formats) {
  if (formats.empty()) {
    for (const auto& [format, stream] : kFormats) formats.push_back(format);
  }
  std::vector<Scene> all;
  for (const std::string& format : formats) {
    for (const int count : ranks) all.push_back({format, count});
  }
  return all;
}

Scene on_hosts(const std::string& format, const Hosts& hosts) {
  return {.format = format, .ranks = static_cast<int>(hosts.of_rank.size()), .hosts = hosts};
}

void require_success(const Errors& errors) {
  for (const std::string& error : errors) {
    if (!error.empty()) throw std::runtime_error(error);
  }
}

}  // namespace cairn::test
