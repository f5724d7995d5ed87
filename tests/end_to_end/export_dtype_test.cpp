// Exports in another dtype than the run's.
#include <nlohmann/json.hpp>

#include "checkpoint/checkpoint.h"
#include "end_to_end/fixture.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

class ExportDtypeTest : public TrainingTest {
 protected:
  /// The bytes of each untied tensor with this role, by name.
  std::map<std::string, std::vector<std::byte>> tensors_of(const std::string& path, Role role) const {
    PluginPath plugins;
    Checkpoint checkpoint(FileSystem::local(), plugins, folder_ / path);
    std::map<std::string, std::vector<std::byte>> tensors;
    for (size_t tensor = 0; tensor < checkpoint.catalog().size(); ++tensor) {
      const TensorInfo& info = checkpoint.catalog()[tensor];
      if (info.role != role || info.tied()) continue;
      std::vector<std::byte>& bytes = tensors[info.name];
      bytes.resize(info.bytes());
      checkpoint.reader().read({{tensor, Slice::whole(info.shape), bytes.data()}});
    }
    return tensors;
  }
};

TEST_F(ExportDtypeTest, ABf16RunExportedAsFp32HasItsMastersUnderEveryStrategy) {
  for (const std::string strategy : {"ddp", "zero1", "zero2", "zero3"}) {
    const Settings settings{"train.strategy=" + strategy, "train.precision=bf16", "train.steps=2",
                            "checkpoint.export={plugin='hf_export', options={dtype='fp32'}}"};
    ASSERT_THAT(train({.dir = strategy, .ranks = 2, .settings = settings}), Succeeds());
    const auto masters = tensors_of(strategy + "/state/step-2", Role::master);
    ASSERT_GT(masters.size(), 10U);
    EXPECT_TRUE(tensors_of(strategy + "/export/step-2", Role::weight) == masters) << strategy;

    const std::string converted = strategy + "-converted";
    ASSERT_THAT(cairn({"convert", strategy + "/state", converted, "--plugin=hf_export", "--option=dtype=fp32"}),
                Succeeds());
    EXPECT_TRUE(tensors_of(converted, Role::weight) == masters) << strategy;
  }
}

TEST_F(ExportDtypeTest, ACastExportSaysWhatItsMetricsWereMeasuredOn) {
  ASSERT_THAT(train({.settings = {"train.steps=1", "checkpoint.export={plugin='hf_export', options={dtype='bf16'}}"}}),
              Succeeds());
  ASSERT_THAT(cairn({"unpack", "run/export", "unpacked"}), Succeeds());
  const auto says_so = Prints("(measured on float32 weights, before the cast)");
  EXPECT_THAT(cairn({"ls", "run/export"}), says_so);
  EXPECT_THAT(cairn({"inspect", "run/export"}), says_so);
  EXPECT_THAT(cairn({"inspect", "unpacked"}), says_so);
  EXPECT_THAT(cairn({"ls", "run/state"}), testing::AllOf(Prints("loss="), testing::Not(Prints("measured"))));
  EXPECT_EQ(nlohmann::json::parse(cairn({"ls", "run/export", "--json"}).out)[0]["metrics_dtype"], "float32");
  EXPECT_EQ(nlohmann::json::parse(cairn({"inspect", "run/export", "--json"}).out)["metrics_dtype"], "float32");
}

}  // namespace
}  // namespace cairn::test
