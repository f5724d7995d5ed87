#include "faults/host_stories.h"

namespace cairn::test {
namespace {

Story before_first_run(const Scene& scene) {
  return {.ranks = scene.ranks,
          .disk = empty_host_disks(),
          .shelf = scene.shelf(),
          .hosts = HostShelves{scene.config().dir, scene.hosts.of_rank, scene.hosts.copies},
          .has_only_local_stream = !scene.hosts.with_durable};
}

/// The hosts have steps 2 and 3, and a durable stream has step 2.
Story after_three_steps(const Scene& scene) {
  const Stint stint{.saves_at_start = false, .steps = 3, .finishes = false};
  return after(run_of(scene, scene.config(), stint, before_first_run(scene)));
}

Story with_one_host_committed(const Scene& scene) {
  const Story killed = second_run_on_hosts(scene).make();
  Story story = run_of(scene, scene.config(), {.job = 3, .saves_at_start = false, .steps = 0}, killed);
  int commits = 0;
  Mount mount(killed.disk, [&](const Call& call) {
    const bool commits_part =
        call.operation == "rename" && host_with(call.path) != 0 && call.path.filename() == "step-4";
    if (commits_part && ++commits == 2) story.disk = mount.disk();
    return Fate::done;
  });
  Ledger ledger(killed.promises);
  require_success(killed.act(mount, ledger));
  if (commits < 2) throw std::logic_error("no second host has committed");
  return story;
}

}  // namespace

HostStory first_run_on_hosts(const Scene& scene) {
  return {"first_run", scene,
          [=] { return run_of(scene, scene.config(), {.saves_at_start = false}, before_first_run(scene)); }};
}

HostStory sending_while_writing(Scene scene) {
  scene.with_reference = true;
  const Stint stint{.saves_at_start = false, .steps = 3};
  return {"sending_while_writing", scene,
          [=] { return run_of(scene, scene.config(), stint, before_first_run(scene)); }};
}

HostStory second_run_on_hosts(const Scene& scene) {
  const auto make = [=] {
    return run_of(scene, scene.config(), {.job = 2, .saves_at_start = false}, after_three_steps(scene));
  };
  return {"second_run", scene, make};
}

HostStory going_on_on_hosts(const Scene& scene) {
  const auto make = [=] {
    Config config = scene.config();
    config.streams[0].on_error = OnError::go_on;
    Story story = run_of(scene, config, {.job = 2, .saves_at_start = false, .steps = 2}, after_three_steps(scene));
    story.goes_on = true;
    return story;
  };
  return {"going_on", scene, make};
}

HostStory rolling_forward(const Scene& scene) {
  return {"rolling_forward", scene, [=] { return with_one_host_committed(scene); }};
}

HostStory remaking_copies(const Scene& scene, const std::string& hosts_now) {
  const Scene now = on_hosts(scene.format, {hosts_now, scene.hosts.copies, scene.hosts.with_durable});
  const char lost = scene.hosts.of_rank.back();
  const auto make = [=] {
    Story story = run_of(now, now.config(), {.job = 2, .saves_at_start = false, .steps = 0}, after_three_steps(scene));
    wipe_host(story.disk, lost);
    story.ranks = now.ranks;
    story.hosts = {now.config().dir, hosts_now, scene.hosts.copies - 1};
    return story;
  };
  return {"remaking_copies", now, make, {lost}};
}

}  // namespace cairn::test
