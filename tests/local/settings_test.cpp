// Mistakes in a local stream's config or in the job's hosts, each of which shows before the first step.
#include "config/read_config.h"
#include "local/hosts.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using namespace testing;

Config config_with(const std::string& lines) {
  return checked(read_library_config(Table::parse("[checkpoint.fast]\nplugin = 'zero_sharded'\n" + lines)));
}

TEST(LocalConfig, HasTwoCopiesUnlessItSaysOtherwise) {
  EXPECT_EQ(config_with("local = { dir = '/scratch' }").streams[0].local.copies, 2);
  const Config config = config_with("local = { dir = '/scratch/{host}/', copies = 3 }");
  EXPECT_EQ(config.streams[0].local.copies, 3);
  EXPECT_EQ(local_folder_of(config.streams[0], config, "node7"), "/scratch/node7");
}

TEST(LocalConfig, RefusesWhatCannotWork) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"local = '/scratch'", "{ dir = \"/scratch\", copies = 2 }"},
      {"local = { copies = 2 }", "local.dir must name a folder"},
      {"local = { dir = '/scratch', copies = 0 }", "local.copies"},
      {"local = { dir = '/scratch', copys = 2 }", "dir, copies"},
      {"local = { dir = 's3://bucket/a' }", "URL"},
      {"local = { dir = '/scratch/{hots}' }", "'host'"},
      {"local = { dir = '$TMPDIR/a' }", "shell variable"},
      {"local = { dir = '/scratch' }\ndir = '/other'", "along with `local`"},
      {"local = { dir = '/scratch' }\nkeep = { every_steps = 100 }", "only `last`"},
      {"dir = '/other/{host}'", "unknown field {host}"}};
  for (const auto& [lines, message] : cases) {
    EXPECT_THAT(usage_error_of([&] { config_with(lines); }), HasSubstr(message)) << lines;
  }
}

using StartupTest = HostsTest;

TEST_F(StartupTest, MoreCopiesThanHostsIsAnErrorBeforeAnythingIsMade) {
  fast().local.copies = 3;
  EXPECT_THAT(error_of({"a", "b", "b"}, [](HostsJob& /*job*/) {}),
              HasSubstr("checkpoint.fast.local.copies is 3, but the job has only 2 hosts. Set it to 2"));
  EXPECT_THAT(names_in(folder_.path()), IsEmpty());
}

TEST_F(StartupTest, ALocalStreamMustBeOneThatARunCanResumeFrom) {
  fast().plugin = "hf_export";
  EXPECT_THAT(error_of({"a", "b"}, &HostsJob::resume), HasSubstr("Use zero_sharded or ddp_full"));
  fast().plugin = "ddp_full";
  with_frozen_model_ = true;
  fast().models = {"default"};
  EXPECT_THAT(error_of({"a", "b"}, &HostsJob::resume), HasSubstr("checkpoint.fast.models leaves out"));
}

TEST_F(StartupTest, AStreamThatKeepsEverythingGetsAWarning) {
  resumed({"a", "b"});
  EXPECT_THAT(take_log(), Not(HasSubstr("keep.last")));
  fast().keep = {};
  resumed({"a", "b"});
  EXPECT_THAT(take_log(), HasSubstr("Set checkpoint.fast.keep.last = 2"));
}

TEST_F(StartupTest, HostsThatShareAFolderAreToldToPutTheirNamesInIt) {
  fast().local.dir = folder_ / "scratch";
  EXPECT_THAT(error_of({"a", "b"}, &HostsJob::resume), HasSubstr("{host}"));
}

TEST_F(StartupTest, AHostsNameCannotLeadOutOfItsFolder) {
  for (const char* name : {"..", "rack/7"}) {
    EXPECT_THAT(error_of({"a", name}, &HostsJob::resume), HasSubstr("CAIRN_HOST"));
  }
}

TEST_F(StartupTest, AFolderThatCannotBeMadeStopsTheJobUnlessTheStreamMayFail) {
  write_file(folder_ / "scratch/b", "in the way");
  EXPECT_THAT(error_of({"a", "b"}, &HostsJob::resume), AllOf(HasSubstr("host b"), HasSubstr("local.dir")));
  fast().on_error = OnError::go_on;
  train_to({"a", "b"}, 12);
  EXPECT_EQ(resumed({"a", "b"}), "durable/step-10");
}

TEST_F(StartupTest, AHostsFolderIsNoRunFolder) {
  train_to({"a", "b", "c"}, 2);
  const Path part = stream_on("a");
  config_.dir = part.parent_path();
  fast().local = {};
  EXPECT_THAT(error_of({"a"}, &HostsJob::resume), HasSubstr("one host's folder of local checkpoints"));
  EXPECT_THAT(checkpoints_in(part), ElementsAre("step-2"));
}

TEST_F(StartupTest, TwoLocalStreamsMayLieOnDifferentDisks) {
  Stream memory = fast();
  memory.id = "memory";
  memory.every.steps = 1;
  memory.local = {folder_ / "shm/{host}", 1};
  config_.streams.push_back(memory);
  train_to({"a", "b"}, 5);
  EXPECT_EQ(resumed({"b", "a"}), "memory/step-5");
  EXPECT_EQ(resumed({"b", "new"}), "fast/step-4");
}

}  // namespace
}  // namespace cairn::test
