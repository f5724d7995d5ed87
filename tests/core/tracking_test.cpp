// What the core decides about tracked objects for any front end, shown with a front end made of plain vectors.
#include <gmock/gmock.h>

#include <array>

#include "save/torn_check.h"
#include "support/errors.h"
#include "tracking/optimizer_groups.h"
#include "tracking/registry.h"
#include "tracking/ties.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

constexpr std::array<int64_t, 2> kSquare{2, 2};
constexpr std::array<int64_t, 2> kRowMajor{2, 1};

/// A 2 x 2 tensor in `storage`. The view's id is left for the caller to set.
TensorView square_in(const void* storage, int64_t offset = 0) {
  return {.storage = storage, .offset = offset, .dtype = kFloat32, .shape = kSquare, .strides = kRowMajor};
}

TEST(Ties, OnlyTheVerySameElementsAreTied) {
  const int buffer = 0;
  const int other_buffer = 0;
  const std::array<int64_t, 2> transposed{1, 2};
  const std::array<int64_t, 2> one_row{1, 2};
  std::vector<TensorView> views(8, square_in(&buffer));
  views[1].storage = &other_buffer;
  views[2].offset = 1;
  views[3].strides = views[7].strides = transposed;
  views[4].dtype = kFloat16;
  views[5].shape = one_row;
  EXPECT_THAT(find_ties(views), ElementsAre(0, 1, 2, 3, 4, 5, 0, 3));
}

TEST(Ties, TensorsWithoutElementsAreTiedOnlyIfTheyAreOneObject) {
  const std::array<int, 3> addresses{};
  const std::array<int64_t, 2> empty{0, 2};
  std::vector<TensorView> views(3, square_in(&addresses[2]));
  for (TensorView& view : views) view.shape = empty;
  views[0].id = views[2].id = addresses.data();
  views[1].id = &addresses[1];
  EXPECT_THAT(find_ties(views), ElementsAre(0, 1, 0));
}

TEST(TornCheck, SeesAWriteThatIsCountedOrThatChangesEveryElement) {
  for (const size_t size : {4, 256, 257, 1 << 20}) {
    std::vector<std::byte> bytes(size);
    const uint64_t before = tensor_fingerprint(7, bytes);
    EXPECT_EQ(tensor_fingerprint(7, bytes), before);
    EXPECT_NE(tensor_fingerprint(8, bytes), before);
    std::ranges::fill(bytes, std::byte{1});
    EXPECT_NE(tensor_fingerprint(7, bytes), before);
  }
  EXPECT_NE(tensor_fingerprint(7, {}), tensor_fingerprint(8, {}));
}

/// Describing reads no data, so it has none.
class ViewHandle final : public TensorHandle {
 public:
  explicit ViewHandle(const TensorView& view) : view_(view) {}

  TensorView view() const override { return view_; }
  std::string type_name() const override { return "view"; }
  std::shared_ptr<Memory> memory() const override { return nullptr; }
  void resize_for_load(const Shape& /*shape*/) override { ADD_FAILURE() << "no tensor here is resizable"; }

 private:
  TensorView view_;
};

struct RecordingGenerator final : RandomGenerator {
  std::string state() override { return current; }
  void set_state(std::string state) override { current = std::move(state); }
  void seed(uint64_t seed) override { current = "seeded with " + std::to_string(seed); }

  std::string current = "saved";
};

class TrackingTest : public testing::Test {
 protected:
  /// The tensor of that name, which has storage of its own unless it shares another's.
  std::unique_ptr<TensorHandle> tensor(const std::string& name, const std::string& shares = "") {
    TensorView view = square_in(id(shares.empty() ? name : shares));
    view.id = id(name);
    return std::make_unique<ViewHandle>(view);
  }

  const void* id(const std::string& name) { return &addresses_[name]; }

  /// A model "m" with the weights a, b and c, the weight head, which is tied to a, and a buffer.
  void track(const TrackedObject::Part& optimizer) {
    const auto module = [this](ObjectDescriber& model) {
      std::vector<ModuleTensor> tensors;
      for (const std::string name : {"a", "b", "c"}) tensors.push_back({name, Role::weight, tensor(name)});
      tensors.push_back({"head", Role::weight, tensor("head", "a")});
      tensors.push_back({"mean", Role::buffer, tensor("mean")});
      model.add_module(std::move(tensors), {});
    };
    registry_.add({.name = "m", .module = true, .parts = {module, optimizer}});
  }

  void track_nothing_more() {
    track([](ObjectDescriber& /*model*/) {});
  }

  /// What a checkpoint of the present state would offer.
  Stored save() {
    const LocalState state = registry_.capture({});
    catalog_ = merge_declarations({}, {{{0}, {state.tensors.begin(), state.tensors.end()}}});
    return {LoadMode::train, lookup_.emplace(catalog_, registry_.models()), state.values, state.rank_values};
  }

  std::map<std::string, char> addresses_;
  std::shared_ptr<RecordingGenerator> generator_ = std::make_shared<RecordingGenerator>();
  Registry registry_{{}, 0, 0, [this](const std::vector<LocalTensor>& /*tensors*/) {
                       return RandomGenerators{{"cairn/random/cpu", generator_}};
                     }};
  Catalog catalog_;
  std::optional<Lookup> lookup_;
};

TEST_F(TrackingTest, StateOfATiedParameterGoesByTheFirstName) {
  track([&](ObjectDescriber& model) { model.add_slot(model.parameter(id("head"), {}), "sum", tensor("sum"), {}); });
  save();
  EXPECT_EQ(catalog_[catalog_.find("m", "head").value()].tied_to, "a");
  EXPECT_TRUE(catalog_.find("m", "a:sum"));
}

TEST_F(TrackingTest, OnlyWhatNothingButAnOptimizerChangesMayOverlapTheNextStep) {
  track([&](ObjectDescriber& model) {
    model.note_change_in_forward(id("head"));
    for (const std::string name : {"a", "b"}) {
      DescribedTensor& parameter = model.parameter(id(name), {});
      ObjectDescriber::note_slot(parameter, "sum");
      model.add_slot(parameter, "sum", tensor(name + " sum"), {});
    }
    model.add_master(model.parameter(id("b"), {}), tensor("master"), std::nullopt);
    model.add_tensor("average", tensor("average"), {});
  });
  std::vector<std::string> constant;
  for (const LocalTensor& local : registry_.capture({}).tensors) {
    if (local.constant_until_update) constant.push_back(local.info.key());
  }
  EXPECT_THAT(constant, ElementsAre("b", "a:sum", "b:sum", "b:master"));
}

TEST_F(TrackingTest, AModelWhoseOptimizerHasAForeignParameterIsNotTracked) {
  EXPECT_THAT([&] { track([&](ObjectDescriber& model) { model.parameter(id("foreign"), kSquare); }); },
              Fails(Error::Kind::usage, "the optimizer of 'm'", "not its module's"));
  EXPECT_THAT(registry_.names(), IsEmpty());
}

class OptimizerGroupsTest : public TrackingTest {
 protected:
  OptimizerGroupsTest() {
    track([this](ObjectDescriber& model) {
      OptimizerGroups describer(model);
      restored_.clear();
      for (const auto& [parameters, hyperparameters] : groups_)
        restored_.push_back(describer.describe(parameters, hyperparameters));
    });
  }

  std::vector<std::pair<std::vector<std::string>, std::vector<Hyperparameter>>> groups_{
      {{"b", "a"}, {{"lr", 0.5, 1.0}, {"momentum", 0.8, 0.9}}}, {{"c"}, {{"lr", 0.25, 1.0}}}};
  std::vector<Values> restored_;
};

TEST_F(OptimizerGroupsTest, AGroupIsFoundByAnyOfItsParameters) {
  const Stored stored = save();
  groups_ = {{{"c"}, {{"lr", 1.0, 1.0}}}, {{"b"}, {{"lr", 1.0, 1.0}}}};
  registry_.prepare({}, stored);
  EXPECT_THAT(restored_, ElementsAre(Values{{"lr", 0.25}}, Values{{"lr", 0.5}}));
}

TEST_F(OptimizerGroupsTest, AnEditedHyperparameterIsNotRestored) {
  const Stored stored = save();
  groups_[0].second = {{"lr", 2.0, 2.0}, {"momentum", 0.9, 0.9}};
  registry_.prepare({}, stored);
  EXPECT_EQ(restored_[0], (Values{{"momentum", 0.8}}));
}

TEST_F(TrackingTest, ANewRankGetsASeedThatDependsOnTheStep) {
  track_nothing_more();
  Stored stored = save();
  stored.new_rank = true;
  registry_.prepare({}, stored).apply();
  const std::string at_step_0 = generator_->current;
  EXPECT_THAT(at_step_0, testing::StartsWith("seeded"));
  stored.step = 1;
  registry_.prepare({}, stored).apply();
  EXPECT_NE(generator_->current, at_step_0);
}

TEST_F(TrackingTest, APreparedLoadDoesNotDependOnTheValuesThatItWasGiven) {
  track_nothing_more();
  const Stored saved = save();
  Values values{{"m/epoch", int64_t{3}}};
  Values rank_values = saved.rank_values;
  const Stored stored{LoadMode::train, saved.tensors, values, rank_values};
  const Restore restore = registry_.prepare({}, stored);
  values.clear();
  rank_values.clear();
  generator_->current = "moved on";
  restore.apply();
  EXPECT_EQ(generator_->current, "saved");
  EXPECT_THAT(stored.values, ElementsAre(Pair("m/epoch", Value(int64_t{3}))));
}

}  // namespace
}  // namespace cairn::test
