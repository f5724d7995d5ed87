#include <gmock/gmock.h>

#include <cstring>

#include "conformance/faulty_file_system.h"
#include "convert/convert.h"
#include "core/plain_job.h"
#include "diff/diff.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using Kind = Error::Kind;

class OfflineTest : public testing::Test {
 protected:
  void SetUp() override {
    source_ = save("run", [](PlainState& /*state*/) {});
  }

  static void add_tensors(PlainState& state) {
    state.add({.model = "default", .name = "scalar", .dtype = kFloat64, .shape = {}});
    state.add({.model = "default", .name = "empty", .shape = {0, 2}});
    state.add({.model = "default", .name = "ids", .role = Role::buffer, .dtype = {CAIRN_INT, 64}, .shape = {7}});
  }

  Path save(const std::string& run, const std::function<void(PlainState&)>& change) {
    PlainJob job({.dir = folder_ / run, .streams = {stream_of("a", "zero_sharded")}});
    add_tensors(job.state);
    job.engine.resume();
    job.engine.end_step({.ends_epoch = true});
    job.state.fill();
    change(job.state);
    job.engine.finish();
    return folder_ / run / "a/step-1";
  }

  Manifest convert(const Path& from, const Destination& to, const std::string& name, int world_size = 1,
                   const std::map<std::string, Value>& options = {}, FileSystem& storage = FileSystem::local()) {
    Checkpoint source(storage, plugins_, from);
    Plugin plugin(plugins_.load(name), options);
    return cairn::convert(storage, plugins_, source, plugin, world_size, to);
  }

  std::vector<Difference> diff(const Path& a, const Path& b, bool weights_only = false) {
    Checkpoint first(FileSystem::local(), plugins_, a);
    Checkpoint second(FileSystem::local(), plugins_, b);
    return compare(first, second, weights_only).differences;
  }

  TemporaryFolder folder_;
  PluginPath plugins_;
  Path source_;
};

TEST_F(OfflineTest, ARedistributedAndMergedCheckpointStillResumes) {
  const Manifest spread = convert(source_, {folder_ / "five"}, "zero_sharded", 5);
  EXPECT_EQ(spread.catalog->mesh().size(), 5);
  EXPECT_THAT(spread.files, testing::Contains(testing::Field(&FileRecord::rank, 4)));
  convert(folder_ / "five", {folder_ / "merged"}, "ddp_full");
  EXPECT_THAT(diff(source_, folder_ / "merged"), IsEmpty());

  PlainJob job({.resume = {.from = folder_ / "merged"}});
  add_tensors(job.state);
  EXPECT_EQ(Progress(job.engine.resume()), (Progress{.step = 1, .epoch = 1}));
  EXPECT_THAT(job.state.wrong(), IsEmpty());
}

TEST_F(OfflineTest, TensorsLargerThanAWindowAreConvertedAndCast) {
  const Path large = save("large", [](PlainState& state) {
    state.add({.model = "default", .name = "large", .dtype = kFloat64, .shape = {4'500'001}});
    state.fill();
  });
  convert(large, {folder_ / "three"}, "ddp_full", 3);
  EXPECT_THAT(diff(large, folder_ / "three"), IsEmpty());
  // The pattern's doubles are all floats, so this cast loses nothing.
  convert(large, {folder_ / "export"}, "hf_export", 1, {{"dtype", "fp32"}, {"compression", "none"}});
  EXPECT_THAT(diff(large, folder_ / "export", true),
              ElementsAre(FieldsAre("default/large", "float64 against float32"),
                          FieldsAre("default/scalar", "float64 against float32")));
}

TEST_F(OfflineTest, AnExportCarriesTheAttachmentsAndUnpacksToThePlainOne) {
  EXPECT_FALSE(convert(source_, {folder_ / "packed"}, "hf_export").resumable);
  convert(source_, {folder_ / "plain"}, "hf_export", 1, {{"compression", "none"}});
  Checkpoint packed(FileSystem::local(), plugins_, folder_ / "packed");
  unpack(FileSystem::local(), packed, {folder_ / "unpacked"});
  EXPECT_THAT(read_file(folder_ / "unpacked/config.json"), testing::HasSubstr("plain"));
  EXPECT_EQ(read_file(folder_ / "unpacked/model.safetensors"), read_file(folder_ / "plain/model.safetensors"));
  EXPECT_THAT(diff(source_, folder_ / "unpacked", true), IsEmpty());
  EXPECT_FALSE(convert(folder_ / "packed", {folder_ / "back"}, "ddp_full").resumable);
}

TEST_F(OfflineTest, AnExportTakesEachPartOfItsSideFilesFromTheFolderNamedForIt) {
  for (const char* file :
       {"base/config.json", "base/generation_config.json", "base/vocab.json", "base/processor_config.json",
        "base/README.md", "words/tokenizer.json", "words/config.json", "images/preprocessor_config.json"}) {
    write_file(folder_ / file, file);
  }
  std::map<std::string, Value> options{{"base_model", (folder_ / "base").string()}};
  convert(source_, {folder_ / "a"}, "hf_export", 1, options);
  EXPECT_THAT(names_in(folder_ / "a"), ElementsAre("README.md", "cairn.json", "config.json", "generation_config.json",
                                                   "model.safetensors.zst", "processor_config.json", "vocab.json"));
  EXPECT_THAT(read_file(folder_ / "a/config.json"), testing::HasSubstr("plain"));

  options = {{"tokenizer", (folder_ / "words").string()}, {"processor", (folder_ / "images").string()}};
  convert(folder_ / "a", {folder_ / "b"}, "hf_export", 1, options);
  EXPECT_THAT(names_in(folder_ / "b"),
              ElementsAre("README.md", "cairn.json", "config.json", "generation_config.json", "model.safetensors.zst",
                          "preprocessor_config.json", "tokenizer.json"));
  EXPECT_EQ(read_file(folder_ / "b/tokenizer.json"), "words/tokenizer.json");

  const auto with_tokenizer = [&](const Path& path) {
    return [=, this] { Plugin(plugins_.load("hf_export"), {{"tokenizer", path.string()}}); };
  };
  EXPECT_THAT(with_tokenizer(folder_ / "images"), Fails(Kind::usage, "`tokenizer`", "has no tokenizer.json"));
  EXPECT_THAT(with_tokenizer(folder_ / "absent"), Fails(Kind::usage, "there is no folder"));
}

TEST_F(OfflineTest, FilesAddedToAResumableCheckpointAreNamed) {
  write_file(source_ / "notes.txt", "mine");
  write_file(source_ / "default/ema.safetensors", "mine");
  testing::internal::CaptureStderr();
  convert(source_, {folder_ / "merged"}, "ddp_full");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr(": default/ema.safetensors, notes.txt\n"));
}

TEST_F(OfflineTest, NeitherTheSourceNorAUsersFolderIsEverReplaced) {
  convert(source_, {folder_ / "taken"}, "ddp_full");
  write_file(folder_ / "mine/thesis.txt", "years of work");
  std::filesystem::create_directory_symlink(source_, folder_ / "alias");
  const auto attempt = [&](const Path& path, bool overwrite) {
    return [=, this] { convert(source_, {path, overwrite}, "hf_export"); };
  };
  EXPECT_THAT(attempt(folder_ / "taken", false), Fails(Kind::usage, "pass --overwrite"));
  EXPECT_THAT(attempt(folder_ / "mine", true), Fails(Kind::usage, "is no checkpoint"));
  for (const Path& path : {source_, source_ / "inner", source_.parent_path(), folder_ / "alias/"}) {
    EXPECT_THAT(attempt(path, true), Fails(Kind::usage, "overlap")) << path;
  }
  attempt(folder_ / "taken/", true)();
  EXPECT_THAT(names_in(folder_ / "taken"), ElementsAre("cairn.json", "config.json", "model.safetensors.zst"));
}

TEST_F(OfflineTest, AFailedConversionLeavesTheOldDestination) {
  convert(source_, {folder_ / "out"}, "ddp_full");
  for (const std::string_view failing : {"write", "sync", "rename"}) {
    std::atomic<int> calls = 0;
    FaultyFileSystem disk([&](std::string_view operation, const Path& /*path*/) {
      if (operation == failing && ++calls == 2) throw Error(Kind::io, "Input/output error");
    });
    EXPECT_THAT([&] { convert(source_, {folder_ / "out", true}, "hf_export", 1, {}, disk); },
                Fails(Kind::io, "Input/output"));
    EXPECT_THAT(names_in(folder_.path()), ElementsAre("out", "run"));
    EXPECT_THAT(diff(source_, folder_ / "out"), IsEmpty());
  }
}

TEST_F(OfflineTest, DiffSaysWhichTensorsDifferAndByHowMuch) {
  const auto with_weights = [](std::array<float, 2> values, const std::string& extra) {
    return [=](PlainState& state) {
      std::memcpy(state.tensors[0].bytes.data(), values.data(), sizeof values);
      state.add({.model = "default", .name = extra, .shape = {1}});
      state.add({.model = "default", .name = "resized", .shape = {std::ssize(extra)}});
    };
  };
  EXPECT_THAT(diff(save("a", with_weights({1, 0.0F}, "a")), save("b", with_weights({1.25, -0.0F}, "bb"))),
              ElementsAre(FieldsAre("default/a", "only in the first"), FieldsAre("default/bb", "only in the second"),
                          FieldsAre("default/resized", "[1] against [2]"),
                          FieldsAre("default/w", "2 of 300 elements differ, by up to 0.25")));
}

}  // namespace
}  // namespace cairn::test
