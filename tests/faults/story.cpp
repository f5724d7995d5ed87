#include "faults/story.h"

#include "convert/convert.h"
#include "core/thread_group.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

Story::Act training(const Scene& scene, const Config& config, const Stint& stint) {
  return [=](Mount& mount, Ledger& ledger) { return scene.train(storage_of(mount), config, stint, ledger); };
}

/// `write` makes a checkpoint from one of those that `source` has left.
Story derivation(const Scene& scene, const Story& source,
                 const std::function<void(FileSystem&, Checkpoint&, const Destination&)>& write) {
  const Path folder = scene.root / "out";
  const auto of_step = [=](int step) {
    return [=](Mount& mount, Ledger& ledger) {
      return run_ranks(1, [&](Group& /*steps*/, Group& /*commits*/) {
        Checkpoint from(mount.storage(), installed_plugins(), scene.saves() / ("step-" + std::to_string(step)));
        write(mount.storage(), from, {folder / "model", true});
        ledger.note({1, step});
      });
    };
  };
  Story story = after({.disk = source.disk, .shelf = {folder, 1}, .act = of_step(0)});
  story.act = story.restart = of_step(1);
  return story;
}

}  // namespace

void Story::audit(FileSystem& storage, const Promises& promised) const {
  shelf.audit(storage, promised);
  if (hosts) hosts->audit(storage, promised);
}

void Story::require_tidy(FileSystem& storage, const std::vector<Path>& spared) const {
  shelf.require_tidy(storage, spared);
  if (hosts) hosts->require_tidy(storage, spared);
}

StorageOfRank storage_of(Mount& mount) {
  return [&mount](int rank) -> FileSystem& { return mount.storage(rank); };
}

Story run_of(const Scene& scene, const Config& config, const Stint& stint, Story before) {
  before.act = training(scene, config, stint);
  before.restart = training(scene, config, {.job = stint.job + 1, .saves_at_start = false});
  return before;
}

Story after(Story story) {
  Mount mount(story.disk);
  Ledger ledger(story.promises);
  require_success(story.act(mount, ledger));
  story.disk = mount.disk();
  story.disk.sync_all();
  story.promises = ledger.read();
  return story;
}

Story first_run(const Scene& scene) {
  Story story{.ranks = scene.ranks, .shelf = scene.shelf()};
  if (scene.format == "delta_of_model") {
    const Scene maker{"export_zstd"};
    Config config = maker.config();
    config.dir = scene.base_model().parent_path().parent_path();
    story.disk = after(run_of(maker, config, {.job = 0, .steps = 0}, {})).disk;
  }
  return run_of(scene, scene.config(), {}, story);
}

Story second_run(const Scene& scene) {
  // An export is not resumed, so it starts again from step 0. A base is pruned only after its delta.
  const int steps = scene.resumable() ? 1 : scene.format == "delta_of_last_full" ? 3 : 2;
  return run_of(scene, scene.config(), {.job = 2, .steps = steps}, after(first_run(scene)));
}

Story going_on(const Scene& scene) {
  Config config = scene.config();
  config.streams[0].on_error = OnError::go_on;
  Story story = run_of(scene, config, {.job = 2, .saves_at_start = false, .steps = 3}, after(first_run(scene)));
  story.goes_on = true;
  return story;
}

Story sharing(const Scene& scene) {
  Scene with_reference = scene;
  with_reference.with_reference = true;
  Config config = scene.config();
  config.streams[0].on_error = OnError::go_on;
  const Story story = run_of(with_reference, config, {.steps = 3}, {.ranks = scene.ranks, .shelf = scene.shelf()});

  std::set<Path> sharers;
  Mount mount(story.disk, [&](const Call& call) {
    if (call.operation == "share" && call.path.parent_path().filename() == kReferenceModel) {
      sharers.insert(call.path.parent_path());
    }
    return Fate::done;
  });
  Ledger ledger;
  require_success(story.act(mount, ledger));
  if (sharers.size() != 2) throw std::logic_error("the last two saves have not both shared a file");
  return story;
}

Story little_staging(const Scene& scene) {
  Config config = scene.config();
  config.streams[0].staging_limit = 64;
  return run_of(scene, config, {.job = 2, .saves_at_start = false}, after(first_run(scene)));
}

Story rollback(const Scene& scene) {
  Config config = scene.config();
  config.resume.from = scene.saves() / "step-0";
  Story story = run_of(scene, config, {.job = 2, .saves_at_start = false}, after(first_run(scene)));
  story.promises = {.committed = {{1, 0}}, .abandoned = {{1, 1}}};
  return story;
}

Story fallback(const Scene& scene) {
  Story story = run_of(scene, scene.config(), {.job = 2, .saves_at_start = false}, after(first_run(scene)));
  Mount mount(story.disk);
  const Manifest manifest = read_manifest(mount.storage(), scene.saves() / "step-1");
  const Disk::Id victim = story.disk.at(scene.saves() / "step-1" / manifest.files.back().name);
  story.disk.set_contents(victim, std::string(manifest.files.back().size, 'x'));
  story.disk.sync(victim);
  story.shelf.damaged = manifest.content;
  story.promises = {.committed = {{1, 0}}};
  return story;
}

std::vector<Story> recoveries(const Scene& scene) {
  const Story killed = second_run(scene);
  std::vector<Story> stories;
  const std::vector<std::pair<std::string_view, std::string>> deaths{
      {"rename", "/step-"}, {"rename", "/.cairn-trash-"}, {"remove", "/cairn.json"}};
  Mount mount(killed.disk, [&](const Call& call) {
    if (stories.size() == deaths.size()) return Fate::done;
    const auto& [operation, part] = deaths[stories.size()];
    if (call.operation == operation && call.path.string().find(part) != std::string::npos) {
      stories.push_back(run_of(scene, scene.config(), {.job = 3, .saves_at_start = false, .steps = 0}, killed));
      stories.back().disk = mount.disk();
    }
    return Fate::done;
  });
  Ledger ledger(killed.promises);
  require_success(killed.act(mount, ledger));
  if (stories.size() < deaths.size()) throw std::logic_error("the second run has replaced no checkpoint");
  return stories;
}

Story loading(const Scene& scene) {
  Story story = after(first_run(scene));
  story.act = story.restart = [=](Mount& mount, Ledger& /*ledger*/) {
    return scene.load(storage_of(mount), scene.saves(), {1, 1});
  };
  return story;
}

Story conversion(const Scene& scene) {
  const Scene source{"zero_sharded", 2};
  // A delta's base is where the source's weights came from.
  Config config = source.config();
  config.resume = scene.config().resume;
  const Story trained = after(run_of(source, config, {}, first_run(scene)));
  return derivation(scene, trained, [=](FileSystem& storage, Checkpoint& from, const Destination& to) {
    const Stream stream = scene.config().streams[0];
    Plugin plugin(installed_plugins().load(stream.plugin), stream.options);
    convert(storage, installed_plugins(), from, plugin, scene.ranks, to);
  });
}

Story unpacking(const Scene& scene) {
  return derivation(scene, after(first_run(scene)),
                    [](FileSystem& storage, Checkpoint& from, const Destination& to) { unpack(storage, from, to); });
}

}  // namespace cairn::test
