#include "faults/host_loss.h"

#include <algorithm>

#include "base/fail.h"
#include "faults/sweep.h"

namespace cairn::test {
namespace {

constexpr int kUsualStride = 113;

std::string without(std::string hosts, const std::string& others) {
  std::erase_if(hosts, [&](char host) { return others.find(host) != std::string::npos; });
  return hosts;
}

std::vector<std::string> sets_of(int count, const std::string& hosts) {
  if (count == 0) return {""};
  std::vector<std::string> sets;
  for (size_t first = 0; first < hosts.size(); ++first) {
    for (const std::string& rest : sets_of(count - 1, hosts.substr(first + 1))) sets.push_back(hosts[first] + rest);
  }
  return sets;
}

/// The three take turns: the same hosts in reverse, only the survivors, and the survivors between two new hosts.
Hosts hosts_after_loss(Hosts hosts, const std::string& wiped, int turn) {
  const std::string survivors = without(distinct_hosts(hosts.of_rank), wiped);
  const std::vector<std::string> choices{
      {hosts.of_rank.rbegin(), hosts.of_rank.rend()}, survivors.back() + survivors, "e" + survivors + "f"};
  hosts.of_rank = choices[turn % choices.size()];
  hosts.copies = std::min(hosts.copies, static_cast<int>(distinct_hosts(hosts.of_rank).size()));
  return hosts;
}

class Restarter {
 public:
  Restarter(const Scene& scene, const Story& story)
      : scene_(scene), shelf_(story.shelf), shelves_{scene.config().dir} {}

  /// Many points leave the same disks, once the wiped ones are left out.
  void restart_if_new(const Disk& disk, const Promises& promises, const std::string& wiped) {
    if (!tried_.emplace(disk.fingerprint(), promises).second) return;
    Scene scene = on_hosts(scene_.format, hosts_after_loss(scene_.hosts, wiped, ++turn_));
    scene.with_reference = scene_.with_reference;
    explain("restarted on " + scene.hosts.of_rank, [&] { restart(scene, disk, promises); });
    tally("hosts: restarts after a loss");
  }

 private:
  void restart(const Scene& scene, const Disk& disk, const Promises& promises) {
    Path trespass;
    Mount mount(disk, [&](const Call& call) {
      if (host_with(call.path) != 0 && host_with(call.path) != scene.hosts.of_rank[call.rank]) trespass = call.path;
      return Fate::done;
    });
    Ledger ledger(promises);
    // Every other one goes on to save, and so to delete what it has not gone on from.
    const Stint stint{.job = 4, .saves_at_start = false, .steps = turn_ % 2, .finishes = false};
    require_success(scene.train(storage_of(mount), scene.config(), stint, ledger));
    if (!trespass.empty()) fail(Kind::failed, "a rank of another host has used {}", trespass.string());

    shelves_.hosts = scene.hosts.of_rank;
    shelves_.copies = scene.hosts.copies;
    shelves_.require_tidy(Mount(mount.disk()).storage());
    Mount synced(mount.disk().synced_part());
    shelves_.audit(synced.storage(), ledger.read());
    shelf_.audit(synced.storage(), ledger.read());
  }

  const Scene& scene_;
  const Shelf& shelf_;
  HostShelves shelves_;
  std::set<std::pair<uint64_t, Promises>> tried_;
  int turn_ = 0;
};

}  // namespace

void sweep_host_loss(const HostStory& story, int count) {
  const Story made = story.make();
  Restarter restarter(story.scene, made);
  const std::vector<Moment> moments = moments_of(made.act, made.disk, made.promises, {}, stride_or(kUsualStride));
  for (const Moment& moment : moments) {
    const std::string lost = &moment == &moments.back() ? "" : story.lost;
    const std::string others = without(distinct_hosts(story.scene.hosts.of_rank), lost);
    for (const std::string& more : sets_of(count - static_cast<int>(lost.size()), others)) {
      const std::string wiped = lost + more;
      Disk disk = moment.disk;
      for (const char host : wiped) wipe_host(disk, host);
      explain(fmt::format("lost {} {}", wiped, moment.name), [&] {
        restarter.restart_if_new(disk, moment.promises, wiped);
        explain("with a power cut", [&] { restarter.restart_if_new(disk.synced_part(), moment.promises, wiped); });
      });
      tally("hosts: sets of hosts wiped");
    }
    tally("hosts: points at which the job was stopped");
  }
}

}  // namespace cairn::test
