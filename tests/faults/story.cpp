#include "faults/story.h"

#include "core/thread_group.h"
#include "offline/convert.h"

namespace cairn::test {
namespace {

Story::Act training(const Setting& setting, const Config& config, const Training& plan) {
  return [=](Mount& mount, Ledger& ledger) { return setting.train(storage_of(mount), config, plan, ledger); };
}

Story run_of(const Setting& setting, const Config& config, const Training& plan, Story before) {
  before.act = training(setting, config, plan);
  before.restart = training(setting, config, {.job = plan.job + 1, .saves_at_start = false});
  return before;
}

/// `write` makes a checkpoint from one of those that `source` has left.
Story derivation(const Setting& setting, const Story& source,
                 const std::function<void(Storage&, Checkpoint&, const Destination&)>& write) {
  const Path folder = setting.root / "out";
  const auto of_step = [=](int step) {
    return [=](Mount& mount, Ledger& ledger) {
      return run_ranks(1, [&](Group& /*steps*/, Group& /*commits*/) {
        Checkpoint from(mount.storage(), installed_plugins(), setting.saves() / ("step-" + std::to_string(step)));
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

StorageOfRank storage_of(Mount& mount) {
  return [&mount](int rank) -> Storage& { return mount.storage(rank); };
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

Story first_run(const Setting& setting) {
  Story story{.ranks = setting.ranks, .shelf = {setting.saves()}};
  if (setting.format == "delta_of_model") {
    const Setting maker{"export_zstd"};
    Config config = maker.config();
    config.dir = setting.base_model().parent_path().parent_path();
    story.disk = after(run_of(maker, config, {.job = 0, .steps = 0}, {})).disk;
  }
  return run_of(setting, setting.config(), {}, story);
}

Story second_run(const Setting& setting) {
  // An export is not resumed, so it starts again from step 0. A base is pruned only after its delta.
  const int steps = setting.resumable() ? 1 : setting.format == "delta_of_last_full" ? 3 : 2;
  return run_of(setting, setting.config(), {.job = 2, .steps = steps}, after(first_run(setting)));
}

Story going_on(const Setting& setting) {
  Config config = setting.config();
  config.streams[0].on_error = OnError::go_on;
  Story story = run_of(setting, config, {.job = 2, .saves_at_start = false, .steps = 3}, after(first_run(setting)));
  story.goes_on = true;
  return story;
}

Story little_staging(const Setting& setting) {
  Config config = setting.config();
  config.streams[0].staging_limit = 64;
  return run_of(setting, config, {.job = 2, .saves_at_start = false}, after(first_run(setting)));
}

Story rollback(const Setting& setting) {
  Config config = setting.config();
  config.resume.from = setting.saves() / "step-0";
  Story story = run_of(setting, config, {.job = 2, .saves_at_start = false}, after(first_run(setting)));
  story.promises = {.committed = {{1, 0}}, .abandoned = {{1, 1}}};
  return story;
}

Story fallback(const Setting& setting) {
  Story story = run_of(setting, setting.config(), {.job = 2, .saves_at_start = false}, after(first_run(setting)));
  Mount mount(story.disk);
  const Manifest manifest = read_manifest(mount.storage(), setting.saves() / "step-1");
  const Disk::Id victim = story.disk.at(setting.saves() / "step-1" / manifest.files.back().name);
  story.disk.set_contents(victim, std::string(manifest.files.back().size, 'x'));
  story.disk.sync(victim);
  story.shelf.damaged = manifest.content;
  story.promises = {.committed = {{1, 0}}};
  return story;
}

std::vector<Story> recoveries(const Setting& setting) {
  const Story killed = second_run(setting);
  std::vector<Story> stories;
  const std::vector<std::pair<std::string_view, std::string>> deaths{
      {"rename", "/step-"}, {"rename", "/.cairn-trash-"}, {"remove", "/cairn.json"}};
  Mount mount(killed.disk, [&](const Call& call) {
    if (stories.size() == deaths.size()) return Fate::done;
    const auto& [operation, part] = deaths[stories.size()];
    if (call.operation == operation && call.path.string().find(part) != std::string::npos) {
      stories.push_back(run_of(setting, setting.config(), {.job = 3, .saves_at_start = false, .steps = 0}, killed));
      stories.back().disk = mount.disk();
    }
    return Fate::done;
  });
  Ledger ledger(killed.promises);
  require_success(killed.act(mount, ledger));
  if (stories.size() < deaths.size()) throw std::logic_error("the second run has replaced no checkpoint");
  return stories;
}

Story loading(const Setting& setting) {
  Story story = after(first_run(setting));
  story.act = story.restart = [=](Mount& mount, Ledger& /*ledger*/) {
    return setting.load(storage_of(mount), setting.saves(), {1, 1});
  };
  return story;
}

Story conversion(const Setting& setting) {
  const Setting source{"zero_sharded", 2};
  // A delta's base is where the source's weights came from.
  Config config = source.config();
  config.resume = setting.config().resume;
  const Story trained = after(run_of(source, config, {}, first_run(setting)));
  return derivation(setting, trained, [=](Storage& storage, Checkpoint& from, const Destination& to) {
    const Stream stream = setting.config().streams[0];
    Plugin plugin(installed_plugins().load(stream.plugin), stream.options);
    convert(storage, installed_plugins(), from, plugin, setting.ranks, to);
  });
}

Story unpacking(const Setting& setting) {
  return derivation(setting, after(first_run(setting)),
                    [](Storage& storage, Checkpoint& from, const Destination& to) { unpack(storage, from, to); });
}

}  // namespace cairn::test
