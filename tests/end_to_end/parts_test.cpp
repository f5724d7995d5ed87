// What the commands make of a local checkpoint, of which a host has only a part.
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "end_to_end/fixture.h"
#include "manifest/run_record.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::Not;

auto IsRefusedAsAPart(const std::string& absent_file) {
  return AllOf(ExitsWith(2), Logs("only one host's part"), Logs(absent_file), Logs("resume.from = \"auto\""),
               Logs("cp -r"), Not(Logs("damaged")));
}

/// Has the golden folders of three hosts, where each file has two copies. Host c has only prepared step 3.
class PartsTest : public TrainingTest {
 protected:
  PartsTest() {
    copy(Path(CAIRN_SOURCE_DIR) / "tests/golden/1.6", folder_.path(), std::filesystem::copy_options::recursive);
    run_id_ = names_in(folder_ / "hosts/a").at(0);
  }

  std::string on(const std::string& host, const std::string& rest = "") const {
    return "hosts/" + host + "/" + run_id_ + rest;
  }
  nlohmann::json json_of(const Command& command) const {
    return nlohmann::json::parse(cairn(command + Command{"--json"}).out);
  }
  std::string absent_file(const std::string& part) const { return json_of({"inspect", part})["part"]["absent"].at(0); }

  std::string run_id_;
};

TEST_F(PartsTest, LsShowsWhatAHostHoldsWhicheverOfItsFoldersIsNamed) {
  const nlohmann::json whole = json_of({"inspect", on("a", "/fast/step-3")});
  uint64_t files = 0;
  uint64_t bytes = 0;
  for (const nlohmann::json& file : whole["files"]) {
    if (!exists(folder_ / on("a", "/fast/step-3") / file["name"].get<std::string>())) continue;
    ++files;
    bytes += file["size"].get<uint64_t>();
  }
  for (const std::string& folder : {std::string("hosts/a"), on("a"), on("a", "/fast")}) {
    const nlohmann::json listed = json_of({"ls", folder});
    ASSERT_EQ(listed.size(), 2) << folder;
    EXPECT_EQ(listed[1]["path"], on("a", "/fast/step-3"));
    EXPECT_EQ(listed[1]["status"], "part");
    EXPECT_EQ(listed[1]["part"]["files"], files);
    EXPECT_EQ(listed[1]["part"]["bytes"], bytes);
    EXPECT_THAT(cairn({"ls", folder}),
                AllOf(Succeeds(), Prints("What host a holds"), Prints(format_size(bytes) + " of "),
                      Prints(std::to_string(files) + " of " + std::to_string(whole["files"].size())),
                      Logs("only its own part"), Not(Prints("damaged")), Not(Logs("prepared"))));
  }
  EXPECT_THAT(cairn({"ls", "hosts/c"}), AllOf(Succeeds(), Not(Prints("step-3")), Logs("fast/step-3, prepared")));
}

TEST_F(PartsTest, LsOfTheRunFolderAddsThisHostsPartOrSaysThatOthersMayBeNewer) {
  RunRecord record = read_run_record(Store::local(), folder_ / "run").value();
  record.local_dirs.at("fast") = folder_ / "hosts/{host}";
  write_file(folder_ / "run" / kRunRecordName, encode_run_record(record));
  const auto cairn_on = [&](const std::string& host, const Command& arguments) {
    return run(Command{"env", "CAIRN_HOST=" + host} + cairn_command(arguments), folder_.path());
  };

  EXPECT_THAT(cairn_on("b", {"ls", "run"}),
              AllOf(Succeeds(), Prints("run/durable/step-2"), Prints(on("b", "/fast/step-3"))));
  const nlohmann::json listed = nlohmann::json::parse(cairn_on("b", {"ls", "run", "--json"}).out);
  EXPECT_EQ(listed.size(), 3);
  EXPECT_EQ(listed.back()["part"]["host"], "b");
  EXPECT_THAT(cairn_on("login", {"ls", "run"}), AllOf(Succeeds(), Logs("may hold a newer checkpoint")));
  EXPECT_THAT(cairn_on("b", {"ls", "run/durable"}), AllOf(Succeeds(), Logs("may hold a newer checkpoint")));
  for (const char* command : {"ls", "verify"}) {
    EXPECT_THAT(cairn_on("b", {command, "run/fast"}), AllOf(ExitsWith(2), Logs(on("b", "/fast"))));
  }
}

TEST_F(PartsTest, VerifyAndInspectGoAsFarAsThePartDoes) {
  const std::string part = on("a", "/fast/step-3");
  EXPECT_THAT(cairn({"verify", on("a", "/fast")}),
              AllOf(Succeeds(), Prints(part + ": the part on host a is sound"), Logs(absent_file(part))));
  EXPECT_THAT(cairn({"inspect", part}), AllOf(Succeeds(), Prints("from the manifest"), Prints("exp_avg"),
                                              Prints("HERE"), Prints(absent_file(part))));
  EXPECT_THAT(cairn({"inspect", on("a")}), AllOf(ExitsWith(2), Logs("one host's folder of a run")));

  const Path victim = file_with(folder_ / part, ".safetensors");
  flip_byte(victim, 20);
  EXPECT_THAT(cairn({"verify", part}), AllOf(ExitsWith(1), Logs(victim.filename().string()), Prints(": 1 of ")));
}

TEST_F(PartsTest, WhatNeedsAllFilesRefusesAPartAndTakesMergedOnes) {
  const std::string part = on("a", "/fast/step-3");
  const auto is_refused = IsRefusedAsAPart(absent_file(part));
  EXPECT_THAT(cairn({"convert", part, "out", "--plugin", "ddp_full"}), is_refused);
  EXPECT_THAT(cairn({"diff", "run/durable", on("a", "/fast")}), is_refused);
  EXPECT_THAT(cairn({"unpack", part, "out"}), is_refused);
  EXPECT_THAT(train({.dir = "tuned", .settings = {"model={from='" + part + "'}"}}), is_refused);

  create_directory(folder_ / "merged");
  ASSERT_THAT(run({"cp", "-r", on("a"), on("b"), "merged"}, folder_.path()), Succeeds());
  const std::string merged = "merged/" + run_id_ + "/fast";
  EXPECT_EQ(json_of({"ls", merged}).back()["status"], "local");
  EXPECT_THAT(cairn({"verify", merged}), AllOf(Succeeds(), Prints("step-3: OK")));
  EXPECT_THAT(cairn({"convert", merged, "out", "--plugin", "ddp_full"}), Succeeds());
  EXPECT_THAT(cairn({"diff", merged, "out"}), Succeeds());
}

TEST_F(PartsTest, NoCommandWritesInAHostsFolder) {
  ASSERT_THAT(run({"cp", "-r", "hosts", "before"}, folder_.path()), Succeeds());
  create_directory_symlink(on("a", "/fast"), folder_ / "link");
  for (const std::string& destination : {on("a", "/fast/step-3"), on("a", "/fast/step-4"), std::string("link/new")}) {
    EXPECT_THAT(cairn({"convert", "run/durable", destination, "--plugin", "ddp_full", "--overwrite"}),
                AllOf(ExitsWith(2), Logs("only the run's own jobs may change")));
  }
  EXPECT_THAT(cairn({"verify", on("a", "/fast"), "--accept", "config.json"}),
              AllOf(ExitsWith(2), Logs("the same on every host")));
  EXPECT_THAT(run({"diff", "-r", "hosts", "before"}, folder_.path()), Succeeds());
}

TEST_F(TrainingTest, AnotherRunStartsFromALocalCheckpointOnlyIfAllOfItIsHere) {
  ASSERT_THAT(train({.settings = {"checkpoint.state.local={dir='disk', copies=1}"}, .stop_after = 4}), Succeeds());
  const std::string stream = "disk/" + names_in(folder_ / "disk").at(0) + "/state";
  EXPECT_THAT(cairn({"ls", "run"}), AllOf(Succeeds(), Prints(stream + "/step-4  local")));
  EXPECT_THAT(train({.dir = "second", .settings = {"resume.from=" + stream}, .stop_after = 5}),
              AllOf(Succeeds(), Logs("resumed from " + stream + "/step-4")));

  const Path gone = file_with(folder_ / stream / "step-4", "optim");
  remove(gone);
  EXPECT_THAT(train({.dir = "third", .settings = {"resume.from=" + stream + "/latest"}}),
              IsRefusedAsAPart(gone.filename()));
}

}  // namespace
}  // namespace cairn::test
