// Replicas divide the reading and pass it on.
#include <gmock/gmock.h>

#include <cstring>
#include <future>
#include <numeric>

#include "core/plain_state.h"
#include "core/read_counter.h"
#include "core/thread_group.h"
#include "group/all_ranks.h"
#include "group/letters.h"
#include "load/load.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// Counts the parts that a rank receives over the group, which are far longer than its other messages.
class TappedGroup final : public Group {
 public:
  explicit TappedGroup(Group& group) : group_(group) {}

  int rank() const override { return group_.rank(); }
  int size() const override { return group_.size(); }
  void sum(std::span<uint64_t> words) override { group_.sum(words); }
  void broadcast(std::span<std::byte> bytes, int root) override { group_.broadcast(bytes, root); }
  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    group_.exchange(sends, receives);
    for (const auto& [peer, bytes] : receives) {
      if (bytes.size() < 512 || bytes.size() == kMailOpeningBytes) continue;
      senders.insert(peer);
      if (on_part) on_part(bytes);
    }
  }

  std::set<int> senders;
  std::function<void(std::span<std::byte>)> on_part;

 private:
  Group& group_;
};

/// Copies only when it is waited for, so that a buffer which is reused too early shows.
class LazyDevice final : public Device {
 public:
  std::shared_ptr<void> pin(std::span<std::byte> /*host*/) override { return nullptr; }
  void follow_training() override {}
  void hold_training() override {}
  void copy_to_host(std::span<std::byte> /*host*/, const std::byte* /*address*/) override { ADD_FAILURE(); }
  void copy_from_host(std::byte* address, std::span<const std::byte> host) override {
    queued_.emplace_back(address, host);
  }
  void wait() override {
    for (const auto& [address, host] : std::exchange(queued_, {})) std::ranges::copy(host, address);
  }

 private:
  std::vector<std::pair<std::byte*, std::span<const std::byte>>> queued_;
};

/// A tensor that is on a device if it has one, and otherwise is written by way of a copy, as a strided one is.
class IndirectMemory final : public Memory {
 public:
  IndirectMemory(std::shared_ptr<Memory> plain, std::shared_ptr<Device> device)
      : plain_(std::move(plain)), device_(std::move(device)) {}

  std::shared_ptr<Device> device() const override { return device_; }
  std::shared_ptr<const std::byte> read() const override { return plain_->read(); }
  bool in_place() const override { return device_ != nullptr; }
  uint64_t version() const override { return 0; }
  std::byte* begin_write(Dtype dtype) override { return plain_->begin_write(dtype); }
  void end_write() override { plain_->end_write(); }

 private:
  std::shared_ptr<Memory> plain_;
  std::shared_ptr<Device> device_;
};

/// One rank of a load, which a test may change before it starts.
struct LoadingRank final : Tracked {
  LoadingRank(const Mesh& mesh, Group& steps) : index(steps.rank()), group(steps), state(mesh, index) {}

  std::vector<std::string> names() const override { return state.names(); }
  std::vector<std::string> models() const override { return state.models(); }
  std::vector<Attachment> attachments() const override { return {}; }
  LocalState capture(const std::vector<std::string>& names) override { return state.capture(names); }
  Restore prepare(const std::vector<std::string>& names, const Stored& stored) override {
    Restore restore = state.prepare(names, stored);
    if (!is_strided && !device) return restore;
    for (LocalTensor& tensor : restore.tensors) tensor.memory = std::make_shared<IndirectMemory>(tensor.memory, device);
    return restore;
  }

  int index;
  TappedGroup group;
  PlainState state;
  Store* store = &Store::local();
  /// So small that a few kilobytes take many rounds and batches.
  RelaySettings relay{.least_bytes = 1024, .part_bytes = 1024, .batch_bytes = 3072};
  double timeout = 60;
  bool is_strided = false;
  std::shared_ptr<Device> device;
};

class Replicas : public testing::Test {
 protected:
  using Declare = std::function<void(PlainState&)>;
  using Visit = std::function<void(LoadingRank&)>;

  /// Tensors of odd sizes and several dtypes, whole on every rank.
  static void declare_small(PlainState& state) {
    state.add({.model = "net", .name = "large", .shape = {101, 67}});
    state.add({.model = "net", .name = "empty", .shape = {0, 3}});
    state.add({.model = "net", .name = "wide", .dtype = kFloat64, .shape = {333}});
    for (int i = 0; i < 20; ++i) {
      state.add({.model = "net", .name = std::to_string(i), .dtype = kBfloat16, .shape = {(i * 37) + 1}});
      state.add({.model = "net", .name = std::to_string(i), .slot = "step", .role = Role::slot});
    }
  }

  /// Two tensors for each MiB, with weights and optimizer state in turn.
  static void declare_mebibytes(PlainState& state, int count) {
    for (int i = 0; i < count; ++i) {
      state.add({.model = "net", .name = std::to_string(i), .shape = {131'001}});
      state.add({.model = "net", .name = std::to_string(i), .slot = "m", .role = Role::slot, .shape = {131'143}});
    }
  }

  /// Much quicker than PlainState::fill. Each tensor is a different stretch of one sequence.
  static const std::byte* quick_pattern(size_t tensor, int64_t step) {
    static const std::vector<uint32_t> words = [] {
      std::vector<uint32_t> all(1 << 18);
      std::iota(all.begin(), all.end(), 0);
      return all;
    }();
    return reinterpret_cast<const std::byte*>(&words[(tensor * 16) + step]);
  }

  static void fill_quickly(PlainState& state, int64_t step) {
    for (size_t i = 0; i < state.tensors.size(); ++i) {
      std::memcpy(state.tensors[i].bytes.data(), quick_pattern(i, step), state.tensors[i].bytes.size());
    }
  }

  static bool has_quick_pattern(const PlainState& state, int64_t step) {
    size_t i = 0;
    return std::ranges::all_of(state.tensors, [&](const PlainState::Tensor& tensor) {
      return std::memcmp(tensor.bytes.data(), quick_pattern(i++, step), tensor.bytes.size()) == 0;
    });
  }

  void run_job(const Mesh& mesh, Store& store, const std::function<void(PlainState&, Engine&)>& body) {
    const auto run = [&](Group& steps, Group& commits) {
      PlainState state(mesh, steps.rank());
      Engine engine(config_, mesh, steps, commits, state, {.store = store});
      body(state, engine);
    };
    ASSERT_THAT(run_ranks(mesh.size(), run), Each(""));
  }

  void save(const Mesh& mesh, const Declare& declare) {
    run_job(mesh, Store::local(), [&](PlainState& state, Engine& engine) {
      declare(state);
      engine.resume();
      engine.finish();
    });
  }

  void save_small() {
    save({.data = 2}, [](PlainState& state) {
      declare_small(state);
      state.fill();
    });
  }

  /// Gives what each rank threw.
  std::vector<std::string> load(const Mesh& mesh, const Visit& before, const Visit& after) {
    return run_ranks(mesh.size(), [&](Group& steps, Group& /*commits*/) {
      LoadingRank rank(mesh, steps);
      before(rank);
      PluginPath plugins({});
      Loader{*rank.store, plugins, rank.group, mesh, rank, rank.timeout, false, rank.relay}.load(saved_,
                                                                                                 LoadMode::train);
      after(rank);
    });
  }

  /// A load of save_small() by three replicas that is expected to fail.
  std::vector<std::string> errors_of_load(const Visit& before) {
    const auto declare = [&](LoadingRank& rank) {
      declare_small(rank.state);
      before(rank);
    };
    return load({.data = 3}, declare, [](LoadingRank& /*rank*/) {});
  }

  TemporaryFolder folder_;
  Config config_{.dir = folder_ / "run", .streams = {stream_of("a", "zero_sharded", {.steps = 1})}};
  Path saved_ = folder_ / "run/a/step-0";
};

TEST_F(Replicas, FourOfThemReadLittleMoreThanOneCheckpoint) {
  constexpr int kMebibytes = 96;
  save({}, [](PlainState& state) {
    declare_mebibytes(state, kMebibytes);
    fill_quickly(state, 0);
  });
  ReadCounter disk;
  run_job({.data = 4}, disk, [](PlainState& state, Engine& engine) {
    declare_mebibytes(state, kMebibytes);
    engine.resume();
    EXPECT_TRUE(has_quick_pattern(state, 0));
  });
  EXPECT_LT(disk.bytes(), read_summary(disk, saved_).bytes * 11 / 10);
}

TEST_F(Replicas, EachReadsAllIfTheyAreToldNotToDivide) {
  constexpr int kMebibytes = 16;
  save({}, [](PlainState& state) { declare_mebibytes(state, kMebibytes); });
  config_.resume.divide = false;
  ReadCounter disk;
  run_job({.data = 2}, disk, [](PlainState& state, Engine& engine) {
    declare_mebibytes(state, kMebibytes);
    engine.resume();
  });
  EXPECT_GE(disk.bytes(), 2 * (uint64_t{kMebibytes} << 20));
}

TEST_F(Replicas, OnlyWhatCannotBeReadInSharedMemoryCrossesTheGroup) {
  save_small();
  for (const std::set<int>& apart : {std::set<int>{}, {2}, {0, 1, 2, 3}}) {
    const auto before = [&](LoadingRank& rank) {
      declare_small(rank.state);
      rank.relay.shares_memory = !apart.contains(rank.index);
    };
    const auto after = [&](LoadingRank& rank) {
      std::set<int> expected = apart;
      expected.erase(rank.index);
      EXPECT_EQ(rank.group.senders, expected);
      EXPECT_THAT(rank.state.wrong(), IsEmpty());
    };
    EXPECT_THAT(load({.data = 4}, before, after), Each(""));
  }
}

TEST_F(Replicas, EachReadIsDividedAmongTheRanksThatHaveItInCommon) {
  const auto declare = [](PlainState& state, const Mesh& mesh, int rank) {
    const Shape shape{61, 83};
    state.add({.model = "net", .name = "whole", .shape = shape});
    state.add({.model = "net", .name = "split", .shape = shape}, {.shape = shape, .split = 1});
    state.add({.model = "net", .name = "split", .slot = "m", .role = Role::slot, .shape = shape},
              {.shape = shape, .split = 1, .flat = Placement::Flat{}});
    // As in ZeroRedundancyOptimizer, where each rank has all the state of some parameters.
    for (int owner = 0; owner < 2; ++owner) {
      if (owner % mesh.sharding != mesh.coordinates(rank).sharding) continue;
      state.add({.model = "net", .name = "whole", .slot = std::to_string(owner), .role = Role::slot, .shape = shape});
    }
  };
  save({}, [&](PlainState& state) {
    declare(state, {}, 0);
    state.fill();
  });
  for (const Mesh& mesh : {Mesh{.data = 2, .tensor = 2, .sharding = 2}, {.sharding = 3}, {.data = 3, .tensor = 2}}) {
    for (const bool shares_memory : {true, false}) {
      for (const size_t most_members : {16, 3}) {
        const auto before = [&](LoadingRank& rank) {
          declare(rank.state, mesh, rank.index);
          rank.relay.most_members = most_members;
          rank.relay.shares_memory = shares_memory;
        };
        const auto after = [](LoadingRank& rank) { EXPECT_THAT(rank.state.wrong(), IsEmpty()); };
        EXPECT_THAT(load(mesh, before, after), Each(""));
      }
    }
  }

  const Mesh mesh{.data = 2, .tensor = 2, .sharding = 2};
  const Catalog stored = *read_manifest(Store::local(), saved_).catalog;
  const auto divide = [&](Group& group, Group& /*commits*/) {
    PlainState state(mesh, group.rank());
    declare(state, mesh, group.rank());
    const std::vector<LocalTensor> targets = state.capture({}).tensors;
    const Match match = match_tensors(Lookup(stored, {}), targets, LoadMode::train, mesh, group.rank());
    const Division division = divide_reads(group, stored, targets, match.reads, {.least_bytes = 1024});
    EXPECT_THAT(division.alone, IsEmpty());
    std::set<RankList> teams;
    for (const Team& team : division.teams) teams.insert(team.ranks());
    if (!group.leads()) return;
    EXPECT_EQ(teams, (std::set<RankList>{{0, 1, 2, 3, 4, 5, 6, 7}, {0, 2, 4, 6}, {0, 4}, {0, 1, 4, 5}}));
  };
  EXPECT_THAT(run_ranks(mesh.size(), divide), Each(""));
}

TEST_F(Replicas, EachKeepsItsOwnPerRankTensor) {
  const auto declare = [](PlainState& state) -> PlainState::Tensor& {
    declare_small(state);
    return state.add({.model = "net", .name = "own", .role = Role::buffer, .shape = {2000}}, {.per_rank = true});
  };
  const auto run = [&](Group& steps, Group& commits) {
    PlainState state({.data = 3}, steps.rank());
    std::ranges::fill(declare(state).bytes, static_cast<std::byte>(steps.rank() + 1));
    Engine engine(config_, {.data = 3}, steps, commits, state);
    engine.resume();
    engine.finish();
  };
  ASSERT_THAT(run_ranks(3, run), Each(""));
  const auto after = [](LoadingRank& rank) {
    EXPECT_THAT(rank.state.tensors.back().bytes, Each(static_cast<std::byte>(rank.index < 3 ? rank.index + 1 : 1)));
  };
  EXPECT_THAT(load({.data = 5}, [&](LoadingRank& rank) { declare(rank.state); }, after), Each(""));
}

TEST_F(Replicas, ManyOfThemFormTeamsOfWhichOnlyTheFirstReads) {
  save_small();
  FaultyFileSystem without_tensors([](std::string_view operation, const Path& path) {
    if (operation == "read" && path.extension() == ".safetensors") throw Error(Error::Kind::io, "it has read");
  });
  const auto before = [&](LoadingRank& rank) {
    declare_small(rank.state);
    rank.relay = {.least_bytes = 1024, .shares_memory = false};
    if (rank.index >= 9) rank.store = &without_tensors;
  };
  const auto after = [](LoadingRank& rank) {
    EXPECT_THAT(rank.state.wrong(), IsEmpty());
    EXPECT_EQ(rank.group.senders.size(), rank.index < 9 ? 8 : 9);
  };
  EXPECT_THAT(load({.data = 18}, before, after), Each(""));
}

TEST_F(Replicas, TeamsOfUnequalSizesAreFedAtAnyDepth) {
  save_small();
  for (const auto& [ranks, most_members] : {std::pair<int, size_t>{3, 2}, {7, 3}, {11, 3}, {17, 2}}) {
    for (const bool shares_memory : {true, false}) {
      const auto before = [&](LoadingRank& rank) {
        declare_small(rank.state);
        rank.relay.most_members = most_members;
        rank.relay.shares_memory = shares_memory;
        if (rank.index % 3 == 1) rank.device = std::make_shared<LazyDevice>();
        rank.is_strided = rank.index % 3 == 2;
      };
      const auto after = [](LoadingRank& rank) { EXPECT_THAT(rank.state.wrong(), IsEmpty()); };
      EXPECT_THAT(load({.data = ranks}, before, after), Each("")) << ranks << " ranks";
    }
  }
}

TEST_F(Replicas, BytesThatChangeOnTheWayToAnotherTeamAreNeverLoaded) {
  save_small();
  const auto garble = [](LoadingRank& rank) {
    rank.relay.most_members = 2;
    if (rank.index == 2) rank.group.on_part = [](std::span<std::byte> part) { part.back() ^= std::byte{1}; };
  };
  EXPECT_THAT(errors_of_load(garble), Each(HasSubstr("from rank 0 were damaged on their way to rank 2")));
}

TEST_F(Replicas, TheyMayDifferInDeviceDtypeAndStrides) {
  save_small();
  const auto before = [](LoadingRank& rank) {
    declare_small(rank.state);
    if (rank.index == 1 || rank.index == 3) rank.device = std::make_shared<LazyDevice>();
    rank.is_strided = rank.index == 2;
    if (rank.index < 3) return;
    PlainState::Tensor& large = rank.state.tensors.front();
    large.declaration.info.dtype = kFloat64;
    large.bytes.resize(2 * large.bytes.size());
  };
  const auto after = [](LoadingRank& rank) { EXPECT_THAT(rank.state.wrong(), IsEmpty()); };
  EXPECT_THAT(load({.data = 5}, before, after), Each(""));
}

TEST_F(Replicas, DamageInAnyRanksShareMakesAllFallBack) {
  constexpr int kMebibytes = 12;
  run_job({}, Store::local(), [](PlainState& state, Engine& engine) {
    declare_mebibytes(state, kMebibytes);
    engine.resume();
    for (int64_t step = 1; step <= 4; ++step) {
      engine.before_update();
      fill_quickly(state, step);
      engine.end_step({});
    }
    engine.finish();
  });
  // The three shares are 4 MiB each, and each of these blocks lies within one.
  const std::vector<std::pair<std::string, uint64_t>> victims{{"optim-", 2}, {"optim-", 5}, {"model-", 4}};
  int64_t newest = 4;
  for (const auto& [file, block] : victims) {
    const Path damaged = folder_ / "run/a" / ("step-" + std::to_string(newest--));
    const Path victim = file_with(damaged, file);
    flip_byte(victim, (block * kBlockSize) + 5);
    const auto name_the_file = [&](Group& steps, Group& /*commits*/) {
      PlainState state({.data = 3}, steps.rank());
      declare_mebibytes(state, kMebibytes);
      PluginPath plugins({});
      try {
        Loader{Store::local(), plugins, steps, {.data = 3}, state, 60}.load(damaged, LoadMode::train);
      } catch (const DamageError& error) {
        if (steps.leads()) {
          EXPECT_THAT(error.files(), ElementsAre(victim.lexically_relative(damaged).string()));
        }
        throw;
      }
    };
    EXPECT_THAT(run_ranks(3, name_the_file),
                Each(AllOf(HasSubstr("rank " + std::to_string(3 - newest) + ": "), HasSubstr(victim.string()))));
    run_job({.data = 3}, Store::local(), [&](PlainState& state, Engine& engine) {
      declare_mebibytes(state, kMebibytes);
      EXPECT_EQ(engine.resume().step, newest);
      EXPECT_TRUE(has_quick_pattern(state, newest));
    });
    EXPECT_TRUE(std::filesystem::exists(damaged.string() + ".damaged"));
  }
}

TEST_F(Replicas, BytesThatChangeOnTheWayAreNeverLoaded) {
  save_small();
  const auto garble = [](LoadingRank& rank) {
    rank.relay.shares_memory = false;
    if (rank.index == 2) rank.group.on_part = [](std::span<std::byte> part) { part.back() ^= std::byte{1}; };
  };
  EXPECT_THAT(errors_of_load(garble), Each(HasSubstr("from rank 0 were damaged on their way to rank 2")));
}

TEST_F(Replicas, AReadErrorOnOneIsThrownOnAll) {
  save_small();
  FaultyFileSystem failing([](std::string_view operation, const Path& path) {
    if (operation == "read" && path.extension() == ".safetensors") throw Error(Error::Kind::io, "Input/output error");
  });
  for (int victim = 0; victim < 3; ++victim) {
    const auto before = [&](LoadingRank& rank) {
      if (rank.index == victim) rank.store = &failing;
    };
    EXPECT_THAT(errors_of_load(before), Each("rank " + std::to_string(victim) + ": Input/output error"));
  }
}

TEST_F(Replicas, OneThatIsInterruptedBetweenRoundsLeavesNoneWaiting) {
  save_small();
  const auto interrupt = [](LoadingRank& rank) {
    rank.relay.shares_memory = false;
    if (rank.index != 1) return;
    rank.group.on_part = [](std::span<std::byte> /*part*/) { throw Error(Error::Kind::cancelled, "interrupted"); };
  };
  EXPECT_THAT(errors_of_load(interrupt), ElementsAre("a rank has left", "interrupted", "a rank has left"));
}

TEST_F(Replicas, OneWhoseStorageStallsIsNamed) {
  save_small();
  std::promise<void> given_up;
  FaultyFileSystem stalling([released = given_up.get_future().share()](std::string_view operation, const Path& path) {
    if (operation == "read" && path.extension() == ".safetensors") released.wait();
  });
  const auto run = [&](Group& steps, Group& /*commits*/) {
    LoadingRank rank({.data = 2}, steps);
    declare_small(rank.state);
    PluginPath plugins({});
    Loader loader{steps.leads() ? Store::local() : stalling, plugins, steps, {.data = 2}, rank, 1, false, rank.relay};
    const std::optional<Error> failure = failure_of([&] { loader.load(saved_, LoadMode::train); });
    if (steps.leads()) given_up.set_value();
    if (failure) throw Error(*failure);
  };
  EXPECT_THAT(run_ranks(2, run), Each(HasSubstr("rank 1 made no progress")));
}

}  // namespace
}  // namespace cairn::test
