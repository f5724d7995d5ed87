#include <cmath>
#include <torch/csrc/distributed/c10d/HashStore.hpp>

#include "adapter/tensor_memory.h"
#include "cairn/limits.hpp"
#include "convert/convert.h"
#include "manifest/manifest.h"
#include "network.h"
#include "state/cast.h"
#include "store/file_system.h"
#include "support/errors.h"
#include "thread_ranks.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = Error::Kind;

std::shared_ptr<torch::nn::Module> module_of(const std::vector<std::pair<std::string, at::Tensor>>& tensors) {
  auto module = std::make_shared<torch::nn::Module>();
  for (const auto& [name, tensor] : tensors) module->register_parameter(name, tensor, false);
  return module;
}

std::shared_ptr<torch::nn::Module> wrapped(const std::string& name, const std::shared_ptr<torch::nn::Module>& inner) {
  auto wrapper = std::make_shared<torch::nn::Module>();
  wrapper->register_module(name, inner);
  return wrapper;
}

/// Resumes if there is anything to resume, and saves.
void run(const Config& config, const ModuleRef& module, const Ranks& ranks = {}) {
  Checkpointer checkpoints(config, ranks);
  checkpoints.track("net", module);
  checkpoints.resume();
  checkpoints.finish();
}

TEST_F(LibraryTest, TiesAreStoredOnceAndViewsOfAFlatBufferAreNotTies) {
  const at::Tensor flat = at::arange(8.0);
  const at::Tensor a = flat.narrow(0, 0, 4);
  run(config_,
      module_of({{"a", a}, {"b", flat.narrow(0, 4, 4)}, {"c", a}, {"d", flat.narrow(0, 0, 2)}, {"e", a.detach()}}));
  const auto catalog = read_manifest(FileSystem::local(), saves_ / "step-0").catalog;
  std::vector<std::string> ties;
  for (const TensorInfo& tensor : catalog->entries()) ties.push_back(tensor.tied_to);
  EXPECT_THAT(ties, ElementsAre("", "", "a", "", "a"));
}

TEST_F(LibraryTest, AStoredCopyOfATiedTensorMustBeEqualToIt) {
  run(config_, module_of({{"a", at::ones({2})}, {"copy", at::ones({2})}, {"other", at::zeros({2})}}));
  const at::Tensor tied = at::zeros({2});
  EXPECT_THAT([&] { run(config_, module_of({{"a", tied}, {"copy", at::zeros({2})}, {"other", tied}})); },
              Fails(Kind::mismatch, "net/other is tied to a here"));
  run(config_, module_of({{"a", tied}, {"copy", tied}, {"other", at::zeros({2})}}));
  EXPECT_TRUE(tied.equal(at::ones({2})));
}

TEST_F(LibraryTest, EveryDtypeRoundTrips) {
  std::vector<std::pair<std::string, at::Tensor>> saved;
  std::vector<std::pair<std::string, at::Tensor>> loaded;
  for (const auto& [dtype, name] : kDtypes) {
    if (name.starts_with("float6")) continue;  // PyTorch has none
    // PyTorch converts nothing to 4-bit floats, so those are made from bytes.
    const at::ScalarType type = scalar_type_of(dtype);
    const at::ScalarType made_as = type == at::kFloat4_e2m1fn_x2 ? at::kByte : type;
    saved.emplace_back(name, at::arange(6).reshape({2, 3}).to(made_as).view(type).t());
    loaded.emplace_back(name, at::zeros({3, 2}).to(made_as).view(type));
    EXPECT_EQ(at::elementSize(scalar_type_of(dtype)), element_size(dtype)) << name;
  }
  run(config_, module_of(saved));
  run(config_, module_of(loaded));
  for (size_t i = 0; i < saved.size(); ++i) {
    EXPECT_TRUE(loaded[i].second.view(at::kByte).equal(saved[i].second.contiguous().view(at::kByte))) << saved[i].first;
  }
}

TEST_F(LibraryTest, ALargeStridedViewRoundTripsAndItsGapsAreLeftAlone) {
  const at::Tensor saved = at::arange(1501 * 3000, at::kInt).view({1501, 3000});
  const at::Tensor loaded = at::zeros_like(saved);
  run(config_, module_of({{"columns", saved.slice(1, 0, 1401)}}));
  run(config_, module_of({{"columns", loaded.slice(1, 0, 1401)}}));
  saved.slice(1, 1401).zero_();
  EXPECT_TRUE(loaded.equal(saved));
}

TEST(Cast, RoundsAsPyTorchDoes) {
  at::manual_seed(0);
  const at::Tensor halfway = (at::arange(1 << 16, at::kInt) * (1 << 16) + (1 << 15)).view(at::kFloat);
  const at::Tensor values = at::cat({halfway, at::randint(INT32_MIN, INT32_MAX, {200'000}, at::kInt).view(at::kFloat)});
  for (const Dtype dtype : {kBfloat16, kFloat16, kFloat64}) {
    const at::Tensor expected = values.to(scalar_type_of(dtype));
    const at::Tensor ours = at::empty_like(expected);
    cast(static_cast<std::byte*>(values.data_ptr()), kFloat32, static_cast<std::byte*>(ours.data_ptr()), dtype,
         values.numel());
    EXPECT_TRUE(ours.eq(expected).logical_or(ours.isnan().logical_and(expected.isnan())).all().item<bool>())
        << dtype_name(dtype);
  }
}

TEST_F(LibraryTest, EveryMismatchIsListedBeforeAnyTensorIsChanged) {
  run(config_, module_of({{"fits", at::ones({2})},
                          {"grown", at::ones({2})},
                          {"ids", at::ones({2}, at::kInt)},
                          {"gone", at::ones({1})}}));
  const at::Tensor fits = at::zeros({2});
  const at::Tensor grown = at::zeros({3});
  const auto changed =
      module_of({{"fits", fits}, {"grown", grown}, {"ids", at::zeros({2})}, {"added", at::zeros({1})}});
  EXPECT_THAT(
      [&] { run(config_, changed); },
      Fails(Kind::mismatch, "net/added is missing", "net/grown has the shape [3], but is stored as [2]",
            "net/ids is float32, but is stored as int32", "net/gone is stored, but not tracked", "resume.partial"));
  EXPECT_TRUE(fits.equal(at::zeros({2})));

  config_.resume.partial = true;
  run(config_, changed);
  EXPECT_TRUE(fits.equal(at::ones({2})));
  EXPECT_TRUE(grown.equal(at::zeros({3})));
}

TEST_F(LibraryTest, AnotherDtypeIsCastWithANotice) {
  const at::Tensor saved = at::randn({7});
  run(config_, module_of({{"w", saved}}));
  const at::Tensor loaded = at::zeros({7}, at::kBFloat16);
  testing::internal::CaptureStderr();
  run(config_, module_of({{"w", loaded}}));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("cast 1 tensor from float32 to bfloat16"));
  EXPECT_TRUE(loaded.equal(saved.to(at::kBFloat16)));
}

TEST_F(LibraryTest, WrapperPrefixesInAFolderFromElsewhereDoNotMatter) {
  stream().plugin = "hf_export";
  const auto saved = std::make_shared<Network>();
  run(config_, wrapped("module", wrapped("_orig_mod", saved)));
  std::filesystem::remove(saves_ / "step-0/cairn.json");

  Network loaded(true);
  Checkpointer checkpoints{Config{}};
  checkpoints.track("other_name", loaded);
  checkpoints.load_weights(saves_ / "step-0");
  EXPECT_THAT(differences(*saved, loaded), IsEmpty());
}

TEST_F(LibraryTest, AnExportTakesTheUsersNamesAndConfigAndLoadsBack) {
  config_.streams.push_back({.id = "export", .plugin = "hf_export"});
  const auto track = [](Checkpointer& checkpoints, Network& network) {
    checkpoints.track("net", network);
    // A swap, so that matching by the wrong set of names would go unnoticed but for the values.
    const std::map<std::string, std::string> names{
        {"norm.weight", "norm.bias"}, {"norm.bias", "norm.weight"}, {"embed", "wte"}};
    checkpoints.export_names("net",
                             [=](const std::string& name) { return names.contains(name) ? names.at(name) : name; });
  };
  Network saved;
  {
    Checkpointer checkpoints(config_);
    track(checkpoints, saved);
    checkpoints.attach("net", "config.json", R"({"model_type": "mine"})");
    checkpoints.resume();
    checkpoints.finish();
  }
  PluginPath plugins;
  Checkpoint state(FileSystem::local(), plugins, saves_ / "step-0");
  Plugin exporter(plugins.load("hf_export"));
  convert(FileSystem::local(), plugins, state, exporter, 1, {folder_ / "converted"});

  for (const Path& folder : {folder_ / "run/export/step-0", folder_ / "converted"}) {
    const auto catalog = read_manifest(FileSystem::local(), folder).catalog;
    EXPECT_EQ((*catalog)[catalog->find("net", "head").value()].tied_to, "wte");
    EXPECT_THAT(read_file(folder / "config.json"), HasSubstr("mine"));
  }
  for (const Path& folder : {folder_ / "run/export/step-0", folder_ / "converted", saves_ / "step-0"}) {
    Network loaded;
    Checkpointer checkpoints{Config{}};
    track(checkpoints, loaded);
    checkpoints.load_weights(folder);
    EXPECT_THAT(differences(saved, loaded), IsEmpty()) << folder;
  }
}

TEST_F(LibraryTest, AModelKeepsTheFilesThatCameWithItsWeightsThroughAResume) {
  const auto module = module_of({{"w", at::ones({2})}});
  run({.dir = folder_ / "base", .streams = {{.id = "export", .plugin = "hf_export"}}}, module);
  const Path base = folder_ / "base/export/step-0";
  std::filesystem::remove(base / "cairn.json");
  write_file(base / "blob", "a tokenizer");
  std::filesystem::create_symlink(base / "blob", base / "tokenizer.json");
  write_file(base / "config.json", R"({"model_type": "theirs"})");
  for (int start = 0; start < 2; ++start) {
    Checkpointer checkpoints(config_);
    checkpoints.track("net", module);
    checkpoints.attach("net", "config.json", R"({"model_type": "mine"})");
    if (checkpoints.resume().checkpoint.empty()) checkpoints.load_weights(base);
    checkpoints.end_step();
    checkpoints.finish();
    std::filesystem::remove(base / "blob");
    config_.streams.resize(1);
    config_.streams.push_back({.id = "export", .plugin = "hf_export"});
  }
  EXPECT_EQ(read_file(folder_ / "run/export/step-2/tokenizer.json"), "a tokenizer");
  EXPECT_THAT(read_file(folder_ / "run/export/step-2/config.json"), HasSubstr("mine"));

  Checkpointer checkpoints{Config{}};
  checkpoints.track("net", module);
  testing::internal::CaptureStderr();
  checkpoints.load_weights(base);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::ContainsRegex("broken links.*: tokenizer.json"));
}

TEST_F(LibraryTest, OverflowInAnFp16ExportIsReported) {
  stream() = {.id = "a", .plugin = "hf_export", .options = {{"dtype", "fp16"}}};
  testing::internal::CaptureStderr();
  run(config_, module_of({{"fits", at::full({3}, 65504.0)}, {"huge", at::full({3}, 70000.0)}}));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("overflows past 65504, in net/huge. "));
}

struct Extras {
  bool flag = false;
  int64_t count = 0;
  double best = 0;
  std::string blob;
  at::Tensor replay;
  at::Tensor absent;

  void operator()(State& state) {
    state.value("flag", flag);
    state.value("count", count);
    state.value("best", best);
    state.value("blob", blob, Scope::per_rank);
    state.tensor("replay", replay, {.per_rank = true});
    state.tensor("absent", absent);
  }
};

TEST_F(LibraryTest, PerRankStateComesBackToItsRankAndANewRankTakesTheFirsts) {
  const auto on_ranks = [&](int world_size, const std::function<void(int, Checkpointer&, Network&, Extras&)>& body) {
    const auto store = c10::make_intrusive<c10d::HashStore>();
    on_threads(world_size, [&](int rank) {
      Network network;
      Extras extras;
      Checkpointer checkpoints(config_, {.store = store, .rank = rank, .world_size = world_size, .loopback = true});
      checkpoints.track("net", network);
      checkpoints.track("extras", std::ref(extras));
      checkpoints.resume();
      body(rank, checkpoints, network, extras);
    });
  };
  const auto blob_of = [](int rank) { return std::string("\xff\0", 2) + std::to_string(rank); };
  for (const char* plugin : {"ddp_full", "zero_sharded"}) {
    std::filesystem::remove_all(config_.dir);
    stream().plugin = plugin;
    on_ranks(3, [&](int rank, Checkpointer& checkpoints, Network& network, Extras& extras) {
      network.norm->running_mean.fill_(rank + 1);
      extras = {true, INT64_MIN, -HUGE_VAL, blob_of(rank), at::full({2, 3}, rank + 10, at::kShort)};
      checkpoints.finish();
    });
    on_ranks(4, [&](int rank, Checkpointer& /*checkpoints*/, Network& network, Extras& extras) {
      const int source = rank % 3;
      EXPECT_TRUE(network.norm->running_mean.equal(at::full({4}, source + 1.0)));
      EXPECT_EQ(std::tie(extras.flag, extras.count, extras.best, extras.blob),
                std::tuple(true, INT64_MIN, -HUGE_VAL, blob_of(source)));
      EXPECT_TRUE(extras.replay.equal(at::full({2, 3}, source + 10, at::kShort)));
      EXPECT_FALSE(extras.absent.defined());
    });
  }
}

TEST_F(LibraryTest, RanksMustSetTheSameCountersAndAnyOneCanFinishTheRun) {
  config_.streams.push_back({.id = "export", .plugin = "hf_export"});
  const auto store = c10::make_intrusive<c10d::HashStore>();
  on_threads(2, [&](int rank) {
    Checkpointer checkpoints(config_, {.store = store, .rank = rank, .world_size = 2, .loopback = true});
    checkpoints.track("net", module_of({{"w", at::ones({2})}}));
    checkpoints.resume();
    EXPECT_THAT([&] { checkpoints.set_progress({.step = 8 + rank}); }, Fails(Kind::usage, "different counters"));
    checkpoints.set_progress({.step = 8});
    EXPECT_TRUE(checkpoints.end_step({.finished = rank == 1}).stop);
    checkpoints.finish();
  });
  EXPECT_THAT(checkpoints_in(folder_ / "run/export"), ElementsAre("step-9"));
}

TEST_F(LibraryTest, SavingDoesNotAdvanceTheRandomState) {
  Network network;
  at::manual_seed(3);
  const at::Tensor expected = at::rand({4});
  at::manual_seed(3);
  run(config_, network);
  EXPECT_TRUE(at::rand({4}).equal(expected));
}

TEST_F(LibraryTest, MisuseIsRefusedWhereItHappens) {
  Network network;
  Checkpointer checkpoints(config_);
  EXPECT_THAT([&] { checkpoints.track("../net", network); }, Fails(Kind::usage, "letters, digits"));
  EXPECT_THAT([&] { checkpoints.track("net", network, {{"embde", {}}}); }, Fails(Kind::usage, "Did you mean 'embed'?"));
  EXPECT_THAT([&] { checkpoints.track("net", network, {{"embed", {.split = 0}}}); },
              Fails(Kind::usage, "net/embed", "`shape`"));
  EXPECT_THAT([&] { checkpoints.track("net", network, {{"embed", {.shape = Shape{10, 3}}}}); },
              Fails(Kind::usage, "net/embed has 15 elements"));
  EXPECT_THAT([&] { checkpoints.track("net", module_of({{"w", at::eye(2).to_sparse()}})); },
              Fails(Kind::usage, "net/w", "dense"));
  checkpoints.track("net", network);
  EXPECT_THAT([&] { checkpoints.track("net", network); }, Fails(Kind::usage, "tracked already"));
  EXPECT_THAT([&] { checkpoints.attach("net", "../config.json", ""); }, Fails(Kind::usage, "plain file name"));
  EXPECT_THAT([&] { checkpoints.attach("net", "huge.bin", std::string(kMaxWholeFileSize + 1, 'x')); },
              Fails(Kind::usage, "could not be read back"));
  checkpoints.resume();
  EXPECT_THAT([&] { checkpoints.track("late", network); }, Fails(Kind::usage, "before resume()"));
}

}  // namespace
}  // namespace cairn::test
