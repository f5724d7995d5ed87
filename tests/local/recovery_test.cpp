// Resuming from what the hosts hold, when some are lost and some copies are damaged.
#include "conformance/faulty_file_system.h"
#include "core/read_counter.h"
#include "local/hosts.h"

namespace cairn::test {
namespace {

using namespace testing;

class RecoveryTest : public HostsTest {
 protected:
  /// The name of a file that holds tensors, and two hosts that have it.
  std::pair<std::string, Hosts> tensor_file_of(const std::string& checkpoint) {
    for (const auto& file : holders_of(checkpoint, {"a", "b", "c"})) {
      if (file.first.ends_with(".safetensors")) return file;
    }
    throw std::runtime_error("the checkpoint has no tensors");
  }
};

TEST_F(RecoveryTest, EachFileLiesOnTwoHostsAndEveryHostHasTheManifest) {
  train_to({"a", "a", "b", "c"}, 7);
  for (const char* host : {"a", "b", "c"}) {
    EXPECT_THAT(names_in(stream_on(host)), ElementsAre("latest", "step-4", "step-6"));
    EXPECT_EQ(read_file(stream_on(host) / "step-6/cairn.json"), read_file(stream_on("a") / "step-6/cairn.json"));
  }
  EXPECT_THAT(holders_of("step-6", {"a", "b", "c"}), AllOf(SizeIs(Ge(8)), Each(Pair(_, SizeIs(2)))));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "run/fast"));
}

TEST_F(RecoveryTest, HostsMayComeBackInAnyOrderAndNumberWithEitherPlugin) {
  for (const char* plugin : {"zero_sharded", "ddp_full"}) {
    std::filesystem::remove_all(config_.dir);
    fast().plugin = plugin;
    train_to({"a", "b", "c"}, 14);
    EXPECT_EQ(train_to({"c", "a", "a", "b", "new"}, 16), "fast/step-14");
    wipe("a");
    EXPECT_EQ(train_to({"new", "b", "c"}, 18), "fast/step-16");
    EXPECT_EQ(resumed({"c", "b"}), "fast/step-18");
    wipe("new");
  }
}

TEST_F(RecoveryTest, FilesOfSeveralChunksArriveWhole) {
  elements_ = 5'000'001;
  fast().plugin = "ddp_full";
  train_to({"a", "b"}, 2);
  wipe("a");
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-2");
  wipe("b");
  EXPECT_EQ(resumed({"b", "a"}), "fast/step-2");
}

TEST_F(RecoveryTest, MoreReplicasThanOneTeamGetWhatOtherHostsHave) {
  elements_ = 2'200'001;  // enough bytes to be divided
  train_to({"a", "b", "c"}, 2);
  Hosts hosts(15, "new");
  hosts.insert(hosts.end(), {"b", "c"});
  EXPECT_EQ(resumed(hosts), "fast/step-2");
}

TEST_F(RecoveryTest, CompressedStateIsFetchedToo) {
  fast().options["compression"] = "planes";
  train_to({"a", "b", "c"}, 2);
  EXPECT_EQ(resumed({"new", "c", "b", "b"}), "fast/step-2");
}

TEST_F(RecoveryTest, OneHostWithOneCopyNeedsNoOtherRank) {
  fast().local.copies = 1;
  train_to({"a"}, 4);
  EXPECT_EQ(resumed({"a", "a"}), "fast/step-4");
}

TEST_F(RecoveryTest, OfTwoCheckpointsOfOneStepTheLocalOneIsTaken) {
  fast().priority = -1;
  train_to({"a", "b"}, 10);
  ReadCounter disk;
  disks_ = {{"a", &disk}, {"b", &disk}};
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-10");
  EXPECT_EQ(disk.bytes("durable/step-10/default"), 0);
}

TEST_F(RecoveryTest, LostCopiesAreMadeAgainWithoutAnyFurtherSave) {
  train_to({"a", "b", "c"}, 4);
  for (const char* lost : {"a", "b", "c", "a"}) {
    wipe(lost);
    EXPECT_EQ(resumed({"a", "b", "c"}), "fast/step-4") << lost;
    EXPECT_THAT(take_log(), HasSubstr("made the lost copies of"));
    for (const char* name : {"step-2", "step-4"}) {
      EXPECT_THAT(holders_of(name, {"a", "b", "c"}), Each(Pair(_, SizeIs(2))));
    }
  }
  resumed({"a", "b", "c"});
  EXPECT_THAT(take_log(), Not(HasSubstr("lost copies")));
}

TEST_F(RecoveryTest, WithTooMuchGoneItNamesTheMissingFilesAndFallsBackToTheDurableStream) {
  train_to({"a", "b", "c"}, 14);
  const auto [file, holders] = tensor_file_of("step-14");
  for (const std::string& host : holders) wipe(host);
  EXPECT_EQ(train_to({"a", "b", "c"}, 12), "durable/step-10");
  EXPECT_THAT(take_log(), AllOf(ContainsRegex("cannot resume from [^\n]*step-14: [^\n]* missing"), HasSubstr(file)));
  for (const char* host : {"a", "b", "c"}) EXPECT_THAT(checkpoints_in(stream_on(host)), ElementsAre("step-12.v2"));
}

TEST_F(RecoveryTest, ItFallsBackToAnOlderLocalCheckpoint) {
  train_to({"a", "b", "c"}, 14);
  const auto [file, holders] = tensor_file_of("step-14");
  for (const std::string& host : holders) std::filesystem::remove(stream_on(host) / "step-14" / file);
  EXPECT_EQ(resumed({"a", "b", "c"}), "fast/step-12");
  EXPECT_THAT(take_log(), HasSubstr("1 file is missing"));
}

TEST_F(RecoveryTest, WithNothingToFallBackToItWaitsForTheHostsOrForTheWordToStartOver) {
  train_to({"a", "b", "c"}, 4);
  EXPECT_THAT(error_of({"x", "y", "c"}, &HostsJob::resume), AllOf(HasSubstr("fast/step-4"), HasSubstr("start over")));
  EXPECT_EQ(resumed({"x", "b", "c"}), "fast/step-4");

  config_.resume.from = "none";
  const std::string left = folder_ / "scratch/{host}" / stream_on("c").parent_path().filename();
  EXPECT_THAT(error_of({"y", "c"}, &HostsJob::resume), AllOf(HasSubstr(left), HasSubstr("run.overwrite = true")));
  config_.overwrite = true;
  EXPECT_EQ(resumed({"y", "c"}), "");
  EXPECT_THAT(take_log(), HasSubstr("has left on its hosts, in " + left));
}

TEST_F(RecoveryTest, ADamagedCopyIsGivenUpForASoundOneAndMadeAgain) {
  train_to({"a", "b", "c"}, 4);
  const auto [file, holders] = tensor_file_of("step-4");
  const Path damaged = stream_on(holders[0]) / "step-4" / file;
  const std::string sound = read_file(damaged);
  flip_byte(damaged, sound.size() - 1);
  // Every rank on that host reads its own copy, and one of them needs this file.
  EXPECT_EQ(resumed({holders[0], holders[0], "a", "b", "c"}), "fast/step-4");
  EXPECT_THAT(take_log(), HasSubstr("is damaged or cannot be read"));
  const Hosts now = holders_of("step-4", {"a", "b", "c"}).at(file);
  EXPECT_THAT(now, SizeIs(2));
  for (const std::string& host : now) EXPECT_EQ(read_file(stream_on(host) / "step-4" / file), sound);
}

TEST_F(RecoveryTest, APartialLoadGoesOnWithASoundCopyToo) {
  fast().local.copies = 3;
  train_to({"a", "b", "c"}, 4);
  for (const auto& [name, holders] : holders_of("step-4", {"a"})) {
    const Path file = stream_on("a") / "step-4" / name;
    if (name.ends_with(".safetensors")) flip_byte(file, std::filesystem::file_size(file) - 1);
  }
  config_.resume.partial = with_frozen_model_ = true;
  run({"a", "b", "c"}, [](HostsJob& job) { EXPECT_EQ(job.engine.resume().step, 4); });
  EXPECT_THAT(take_log(), HasSubstr("is damaged or cannot be read"));
}

TEST_F(RecoveryTest, AStartPrunesWhatAKillHasLeftSoThatTheNextSaveHasRoom) {
  fast().keep.last = 3;
  train_to({"a", "b"}, 6);
  fast().keep.last = 2;
  resumed({"a", "b"});
  for (const char* host : {"a", "b"}) EXPECT_THAT(checkpoints_in(stream_on(host)), ElementsAre("step-4", "step-6"));
}

TEST_F(RecoveryTest, NothingIsCommittedToAHostThatCannotSayWhatItHolds) {
  train_to({"a", "b"}, 2);
  FaultyFileSystem failing([](std::string_view operation, const Path& path) {
    if (operation == "read" && path.string().ends_with("step-2/cairn.json")) {
      throw Error(Error::Kind::io, "Input/output error");
    }
  });
  disks_["b"] = &failing;
  fast().on_error = OnError::go_on;
  EXPECT_EQ(train_to({"a", "b"}, 4), "fast/step-2");
  EXPECT_THAT(take_log(), HasSubstr("fast could not save step 4"));
  EXPECT_THAT(checkpoints_in(stream_on("a")), ElementsAre("step-2"));
}

TEST_F(RecoveryTest, AFileWithNoSoundCopyIsNeverLoaded) {
  train_to({"a", "b", "c"}, 4);
  const auto [file, holders] = tensor_file_of("step-4");
  for (const std::string& host : holders) flip_byte(stream_on(host) / "step-4" / file, 200);
  EXPECT_EQ(resumed({"a", "b", "c"}), "fast/step-2");
  EXPECT_THAT(take_log(), ContainsRegex("cannot resume from [^\n]*step-4[^\n]*" + file));
}

TEST_F(RecoveryTest, AnotherHostsManifestStandsInForADamagedOne) {
  fast().local.copies = 1;
  train_to({"a", "b"}, 4);
  write_file(stream_on("a") / "step-4/cairn.json", "{}");
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-4");
  EXPECT_EQ(read_file(stream_on("a") / "step-4/cairn.json"), read_file(stream_on("b") / "step-4/cairn.json"));
}

TEST_F(RecoveryTest, HostsAreAskedInTurnForAManifestThatIsDamagedPastItsSummary) {
  fast().local.copies = 1;
  train_to({"a", "b", "c"}, 4);
  const std::string sound = read_file(stream_on("c") / "step-4/cairn.json");
  for (const char* host : {"a", "b"}) flip_byte(stream_on(host) / "step-4/cairn.json", sound.rfind("safetensors"));
  EXPECT_EQ(resumed({"a", "new", "b", "c"}), "fast/step-4");
  for (const char* host : {"a", "b", "new"}) EXPECT_EQ(read_file(stream_on(host) / "step-4/cairn.json"), sound);
}

TEST_F(RecoveryTest, AFailingDiskDoesNotEndTheSearchForASoundManifest) {
  fast().on_error = OnError::go_on;
  train_to({"a", "b", "c"}, 4);
  const Path manifest = stream_on("a") / "step-4/cairn.json";
  flip_byte(manifest, read_file(manifest).rfind("safetensors"));
  FaultyFileSystem dead([&](std::string_view /*operation*/, const Path& path) {
    if (lies_within(path, folder_ / "scratch/b")) throw Error(Error::Kind::io, "Input/output error");
  });
  disks_["b"] = &dead;
  EXPECT_EQ(resumed({"a", "b", "c"}), "fast/step-4");
}

TEST_F(RecoveryTest, LostCopiesGoToTheEmptiestOfManyHosts) {
  Hosts hosts;
  for (int i = 0; i < 24; ++i) hosts.push_back(fmt::format("host{}", i));
  train_to(hosts, 2);
  std::vector<std::string> lost;
  for (const auto& [name, holders] : holders_of("step-2", hosts)) {
    if (std::ranges::count(holders, hosts[17]) > 0) lost.push_back(name);
  }
  hosts[17] = "new";
  EXPECT_EQ(resumed(hosts), "fast/step-2");
  const std::map<std::string, Hosts> holders = holders_of("step-2", hosts);
  EXPECT_THAT(holders, Each(Pair(_, SizeIs(2))));
  const auto is_on_new_host = [&](const std::string& name) { return std::ranges::count(holders.at(name), "new") > 0; };
  EXPECT_GE(std::ranges::count_if(lost, is_on_new_host), std::ssize(lost) - 1);
}

TEST_F(RecoveryTest, ADiskThatCannotReadItsTensorsIsReadAround) {
  train_to({"a", "b"}, 4);
  FaultyFileSystem failing([](std::string_view operation, const Path& path) {
    if (operation == "read" && path.extension() == ".safetensors") throw Error(Error::Kind::io, "Input/output error");
  });
  disks_["a"] = &failing;
  EXPECT_EQ(resumed({"a", "b"}), "fast/step-4");
}

TEST_F(RecoveryTest, AFileThatIsFetchedDamagedFromItsWritersDiskFailsTheSave) {
  FaultyFileSystem rotting([](std::string_view operation, const Path& path) {
    if (operation == "sync" && path.extension() == ".safetensors")
      flip_byte(path, std::filesystem::file_size(path) - 1);
  });
  disks_["a"] = &rotting;
  const auto save = [](HostsJob& job) {
    job.resume();
    job.engine.save("fast");
  };
  EXPECT_THAT(error_of({"a", "b"}, save), HasSubstr("arrived damaged"));
  for (const char* host : {"a", "b"}) EXPECT_THAT(names_in(stream_on(host)), IsEmpty());
}

TEST_F(RecoveryTest, AFileThatHasNotChangedIsNotSentAgain) {
  elements_ = 600'000;
  with_frozen_model_ = true;
  fast().keep.last = 3;
  train_to({"a", "b"}, 8);
  int frozen_files = 0;
  for (const auto& [name, holders] : holders_of("step-8", {"a", "b"})) {
    if (!name.starts_with("frozen/") || !name.ends_with(".safetensors")) continue;
    for (const std::string& host : holders) {
      const Path stream = stream_on(host);
      EXPECT_TRUE(std::filesystem::equivalent(stream / "step-4" / name, stream / "step-8" / name));
      EXPECT_FALSE(std::filesystem::equivalent(stream / "step-6" / name, stream / "step-8" / name)) << "its fallback";
    }
    ++frozen_files;
  }
  EXPECT_GT(frozen_files, 0);
  EXPECT_EQ(resumed({"b", "new"}), "fast/step-8");
}

}  // namespace
}  // namespace cairn::test
