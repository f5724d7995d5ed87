#include "faults/sweep.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "base/fail.h"

namespace cairn::test {
namespace {

class Counts final : public testing::Environment {
 public:
  /// The faults would log thousands of warnings.
  void SetUp() override { setenv("CAIRN_LOG", "off", 0); }

  void TearDown() override {
    for (const auto& [fault, count] : counts) std::cout << fmt::format("[  COUNT   ] {:6} {}\n", count, fault);
  }

  std::map<std::string, int> counts;
};

Counts* const kCounts = static_cast<Counts*>(testing::AddGlobalTestEnvironment(new Counts));

/// The same every time, unless --gtest_random_seed is given.
std::mt19937 seeded() { return std::mt19937(GTEST_FLAG_GET(random_seed)); }

/// A trial on several ranks costs several times as much, and one on hosts more again.
int usual_stride(const Story& story) {
  if (story.hosts) return 701;
  return story.ranks == 1 ? 7 : 41;
}

/// Few of the calls on the hosts change a disk, so a sweep of only those takes shorter strides.
int usual_stride_of_changes(const Story& story) { return story.hosts ? 89 : usual_stride(story); }

std::string describe(const Call& call) {
  return fmt::format("rank {}'s {} of {}", call.rank, call.operation, call.path.string());
}

/// Many faults leave the same disk, which need be checked only once.
class Checker {
 public:
  explicit Checker(const Story& story) : story_(story) {}

  const Story& story() const { return story_; }

  void audit(const Disk& disk, const Promises& promises) {
    if (!audited_.emplace(disk.fingerprint(), promises).second) return;
    story_.audit(Mount(disk).storage(), promises);
  }

  void restart(const Disk& disk, const Promises& promises) {
    if (!restarted_.emplace(disk.fingerprint(), promises).second) return;
    explain("after a restart", [&] {
      Mount mount(disk);
      Ledger ledger(promises);
      require_success(story_.restart(mount, ledger));
      story_.require_tidy(mount.storage());
      audit(mount.disk().synced_part(), ledger.read());
    });
  }

 private:
  const Story& story_;
  std::set<std::pair<uint64_t, Promises>> audited_;
  std::set<std::pair<uint64_t, Promises>> restarted_;
};

struct IoFault {
  std::string name;
  bool (*can_strike)(const Call&);
  Fate fate = Fate::refused;
  enum class Lasts : uint8_t { once, for_the_rank, for_all } lasts = Lasts::once;
};

const std::vector<IoFault> kIoFaults{
    {"calls failed once", [](const Call&) { return true; }},
    {"changes failed half done, or done", [](const Call& call) { return call.changes_disk() && !call.is_sync(); },
     Fate::botched},
    {"syncs failed, dropping their data", [](const Call& call) { return call.is_sync(); }, Fate::botched},
    {"reads garbled once", [](const Call& call) { return call.operation == "read"; }, Fate::botched},
    {"disks full from a call on", [](const Call& call) { return call.takes_space(); }, Fate::refused,
     IoFault::Lasts::for_all},
    {"disks dead from a call on", [](const Call&) { return true; }, Fate::refused, IoFault::Lasts::for_the_rank}};

int usual_stride_for(const IoFault& fault, const Story& story) {
  // Syncs are few, and each matters.
  if (fault.name.starts_with("syncs") && story.ranks == 1) return story.hosts ? 7 : 1;
  const bool strikes_any_call = fault.can_strike({0, "status", {}});
  return strikes_any_call ? usual_stride(story) : usual_stride_of_changes(story);
}

void check_errors(const Errors& errors, std::string_view cause) {
  for (const std::string& error : errors) {
    if (error != errors[0]) fail(Kind::failed, "one rank got '{}' and another '{}'", errors[0], error);
    if (!error.empty() && error.find(cause) == std::string::npos) fail(Kind::failed, "the error was '{}'", error);
  }
}

bool may_stop(const Story& story, const IoFault& fault, const std::string& error) {
  if (!story.goes_on) return true;
  const bool lasts = fault.lasts != IoFault::Lasts::once;
  const bool is_from_save = error.find("could not save") != std::string::npos;
  return story.hosts ? story.has_only_local_stream && lasts && is_from_save : lasts || !is_from_save;
}

/// A job that cannot start must keep a killed one's prepared drafts, which may be copies of a committed checkpoint.
void require_no_new_leftovers(const Story& story, const Disk& disk) {
  const std::vector<Path> inherited =
      story.hosts ? story.hosts->prepared_drafts(Mount(story.disk).storage()) : std::vector<Path>();
  story.require_tidy(Mount(disk).storage(), inherited);
}

/// Gives false if the rank makes fewer calls than that.
bool try_io_fault(Checker& checker, const IoFault& fault, int rank, int calls_before, std::mt19937& random) {
  const Story& story = checker.story();
  const bool spares_run_folder = story.goes_on && story.hosts;
  std::string struck;
  char struck_host = 0;
  Mount mount(story.disk, [&](const Call& call) {
    if (!fault.can_strike(call) || (spares_run_folder && host_with(call.path) == 0)) return Fate::done;
    if (struck.empty()) {
      if (call.rank != rank || calls_before-- > 0) return Fate::done;
      struck = describe(call);
      struck_host = host_with(call.path);
      return fault.fate;
    }
    // A host's disk dies for all of its ranks.
    const bool is_same = spares_run_folder ? host_with(call.path) == struck_host : call.rank == rank;
    const bool lasts = is_same ? fault.lasts != IoFault::Lasts::once : fault.lasts == IoFault::Lasts::for_all;
    return lasts ? fault.fate : Fate::done;
  });
  Ledger ledger(story.promises);
  const Errors errors = story.act(mount, ledger);
  if (struck.empty()) {
    require_success(errors);
    return false;
  }
  explain(fault.name + ", at " + struck, [&] {
    check_errors(errors, fault.name.starts_with("reads") ? "damaged" : kInjected);
    if (!errors[0].empty() && !may_stop(story, fault, errors[0])) fail(Kind::failed, "the run stopped: {}", errors[0]);
    if (fault.lasts == IoFault::Lasts::for_all) require_no_new_leftovers(story, mount.disk());
    checker.audit(mount.disk(), ledger.read());
    explain("after a power cut", [&] { checker.audit(mount.disk().after_power_cut(random), ledger.read()); });
    checker.restart(mount.disk(), ledger.read());
  });
  tally("I/O: " + fault.name);
  return true;
}

/// Seed by seed, so that a sweep that is meant to fail can have many and yet end soon.
void cut_power(const std::vector<Moment>& moments, int seeds, std::mt19937& random,
               const std::function<void(const Disk&, const Promises&)>& check) {
  for (int round = 0; round <= seeds; ++round) {
    for (const Moment& moment : moments) {
      const Disk left = round == 0 ? moment.disk.synced_part() : moment.disk.after_power_cut(random);
      explain("power cut " + moment.name, [&] { check(left, moment.promises); });
    }
  }
}

}  // namespace

std::vector<Moment> moments_of(const Story::Act& act, const Disk& disk, const Promises& promises, const PowerLoss& loss,
                               int stride) {
  std::vector<Moment> moments;
  int changes = static_cast<int>(seeded()() % stride);
  Ledger ledger(promises);
  Path changed;
  Mount mount(disk, [&](const Call& call) {
    if (!call.changes_disk()) return Fate::done;
    if (++changes % stride == 0) moments.push_back({"before " + describe(call), mount.disk(), ledger.read()});
    if (!call.is_sync()) changed = call.path;
    return call.is_sync() && loss.ignores && loss.ignores(call, changed) ? Fate::skipped : Fate::done;
  });
  require_success(act(mount, ledger));
  moments.push_back({"at the end", mount.disk(), ledger.read()});
  return moments;
}

void explain(const std::string& context, const std::function<void()>& check) {
  try {
    check();
  } catch (const std::exception& error) {
    throw std::runtime_error(context + ": " + error.what());
  }
}

int stride_or(int usual) {
  const char* chosen = std::getenv("CAIRN_SWEEP_STRIDE");
  return chosen != nullptr ? std::max(1, std::stoi(chosen)) : usual;
}

void tally(const std::string& fault) { ++kCounts->counts[fault]; }

void sweep_io(const Story& story) {
  Checker checker(story);
  std::mt19937 random = seeded();
  int trials = 0;
  for (const IoFault& fault : kIoFaults) {
    const int stride = stride_or(usual_stride_for(fault, story));
    for (int rank = 0; rank < story.ranks; ++rank) {
      for (int calls = static_cast<int>(random() % stride); try_io_fault(checker, fault, rank, calls, random);
           calls += stride)
        ++trials;
    }
  }
  // A long stride may step over all of a short story's calls.
  if (trials == 0 && !try_io_fault(checker, kIoFaults.front(), 0, 0, random)) {
    throw std::logic_error("the story makes no calls");
  }
}

void sweep_power_loss(const Story& story, const PowerLoss& loss) {
  Checker checker(story);
  const auto check = [&](const Disk& disk, const Promises& promises) {
    checker.audit(disk, promises);
    checker.restart(disk, promises);
  };
  std::mt19937 random = seeded();
  const int stride = loss.ignores ? 1 : stride_or(usual_stride_of_changes(story));
  const std::vector<Moment> moments = moments_of(story.act, story.disk, story.promises, loss, stride);
  cut_power(moments, loss.seeds, random, [&](const Disk& disk, const Promises& promises) {
    check(disk, promises);
    if (!loss.ignores) tally("power: cuts");
  });
  for (const Moment& moment : moments) {
    explain("killed " + moment.name, [&] { check(moment.disk, moment.promises); });
    tally("power: kills");
  }
}

void sweep_kill_then_power_loss(const Story& story, const PowerLoss& loss) {
  Checker checker(story);
  std::mt19937 random = seeded();
  const int stride = loss.ignores ? 1 : stride_or(story.hosts ? usual_stride_of_changes(story) : 1);
  for (const Moment& death : moments_of(story.act, story.disk, story.promises, {}, stride)) {
    explain("killed " + death.name, [&] {
      cut_power(moments_of(story.restart, death.disk, death.promises, loss, 1), loss.seeds, random,
                [&](const Disk& disk, const Promises& promises) {
                  checker.audit(disk, promises);
                  if (!loss.ignores) tally("power: cuts during the restart after a kill");
                });
    });
  }
}

}  // namespace cairn::test
