// When a save may use the description of the last one.
#include <gmock/gmock.h>

#include <ranges>

#include "base/fail.h"
#include "support/errors.h"
#include "tracking/registry.h"

namespace cairn::test {
namespace {

/// It stands for its version alone.
class NumberedMemory final : public Memory {
 public:
  explicit NumberedMemory(uint64_t number) : number_(number) {}

  std::shared_ptr<const std::byte> read() const override { return nullptr; }
  uint64_t version() const override { return number_; }
  std::byte* begin_write(Dtype /*dtype*/) override { return nullptr; }
  void end_write() override {}

 private:
  uint64_t number_;
};

class ScalarHandle final : public TensorHandle {
 public:
  explicit ScalarHandle(std::shared_ptr<Memory> memory) : memory_(std::move(memory)) {}

  TensorView view() const override { return {.id = memory_.get(), .dtype = kFloat32}; }
  std::string type_name() const override { return "scalar"; }
  std::shared_ptr<Memory> memory() const override { return memory_; }
  void resize_for_load(const Shape& /*shape*/) override {}

 private:
  std::shared_ptr<Memory> memory_;
};

class KeptDescriptionTest : public testing::Test {
 protected:
  KeptDescriptionTest() {
    registry_.add({.name = "m",
                   .module = true,
                   .parts = {[this](ObjectDescriber& model) { describe(model); }},
                   .make_outline = [this](ObjectDescriber& model) { return outline(model); }});
    registry_.capture({});
    descriptions_ = 0;
  }

  void describe(ObjectDescriber& model) {
    ++descriptions_;
    if (fails_) fail(Kind::usage, "it cannot be described");
    for (const auto& [name, memory] : tensors_) model.add_tensor(name, std::make_unique<ScalarHandle>(memory), {});
    model.values().store("rate", rate_, ValueScope::global);
    add_unoutlined_(model);
  }

  /// It lists the tensors backwards.
  std::optional<Outline> outline(ObjectDescriber& model) {
    Outline outline{.unchanged = std::exchange(outlined_count_, tensors_.size()) == tensors_.size()};
    for (const auto& [name, memory] : tensors_ | std::views::reverse) {
      outline.ids.push_back(memory.get());
      outline.memory.push_back(memory);
    }
    model.values().store("rate", rate_, ValueScope::global);
    return outline;
  }

  std::map<std::string, uint64_t> captured() {
    std::map<std::string, uint64_t> numbers;
    for (const LocalTensor& tensor : registry_.capture({}).tensors)
      numbers[tensor.info.name] = tensor.memory->version();
    return numbers;
  }

  static std::shared_ptr<Memory> numbered(uint64_t number) { return std::make_shared<NumberedMemory>(number); }

  using Numbers = std::map<std::string, uint64_t>;

  std::map<std::string, std::shared_ptr<Memory>> tensors_{{"a", numbered(1)}, {"b", numbered(2)}};
  double rate_ = 0.5;
  TrackedObject::Part add_unoutlined_ = [](ObjectDescriber& /*model*/) {};
  bool fails_ = false;
  int descriptions_ = 0;
  size_t outlined_count_ = 0;
  Registry registry_{{}, 0, 0, [](const std::vector<LocalTensor>& /*tensors*/) { return RandomGenerators(); }};
};

TEST_F(KeptDescriptionTest, AnUnchangedModelGivesItsPresentTensorsAndValuesWithNoDescription) {
  const std::weak_ptr<Memory> replaced = std::exchange(tensors_["b"], numbered(7));
  EXPECT_TRUE(replaced.expired());
  rate_ = 0.25;
  EXPECT_EQ(captured(), (Numbers{{"a", 1}, {"b", 7}}));
  EXPECT_EQ(registry_.capture({}).values, (Values{{"m/rate", 0.25}}));
  EXPECT_EQ(descriptions_, 0);
}

TEST_F(KeptDescriptionTest, AChangedModelIsDescribedOnce) {
  tensors_["c"] = numbered(3);
  for (int save = 0; save < 2; ++save) EXPECT_EQ(captured(), (Numbers{{"a", 1}, {"b", 2}, {"c", 3}}));
  EXPECT_EQ(descriptions_, 1);
}

TEST_F(KeptDescriptionTest, AFailedDescriptionDoesNotBringTheOldOneBack) {
  tensors_["c"] = numbered(3);
  fails_ = true;
  EXPECT_THAT([&] { captured(); }, Fails(Kind::usage, "cannot be described"));
  fails_ = false;
  EXPECT_EQ(captured(), (Numbers{{"a", 1}, {"b", 2}, {"c", 3}}));
}

TEST_F(KeptDescriptionTest, AModelWithATensorOrValueThatItsOutlineLacksIsDescribedEachTime) {
  const std::vector<TrackedObject::Part> additions{
      [](ObjectDescriber& model) { model.values().store("more", true, ValueScope::global); },
      [](ObjectDescriber& model) { model.values().store("more", true, ValueScope::per_rank); },
      [](ObjectDescriber& model) { model.add_tensor("more", std::make_unique<ScalarHandle>(numbered(9)), {}); }};
  for (const TrackedObject::Part& addition : additions) {
    add_unoutlined_ = addition;
    outlined_count_ = descriptions_ = 0;
    captured();
    captured();
    EXPECT_EQ(descriptions_, 2);
  }
}

TEST_F(KeptDescriptionTest, AModelThatTheFrontEndHasAlteredIsDescribedAnew) {
  registry_.model("m").export_name = [](const std::string& name) { return name; };
  captured();
  EXPECT_EQ(descriptions_, 1);
}

}  // namespace
}  // namespace cairn::test
