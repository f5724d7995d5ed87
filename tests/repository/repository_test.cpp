// What repository/repository.h promises, for every kind of repository.
#include <gmock/gmock.h>

#include "base/fail.h"
#include "repository/kinds.h"
#include "repository/places.h"
#include "store/folder_reader.h"
#include "store/folder_writer.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/test_bucket.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> names_listed_by(const Repository& repository) {
  std::vector<std::string> names;
  for (const Listed& one : repository.list()) names.push_back(one.short_name());
  return names;
}

std::string weights_in(Repository& repository, const Listed& checkpoint) {
  const Location files = repository.open(checkpoint);
  const Manifest manifest = read_manifest(files.store, files.path);
  return FolderReader(files.store, files.path, manifest.files).read_all("model/weights");
}

class RepositoryContract : public testing::TestWithParam<RepositoryKind> {
 protected:
  std::unique_ptr<Repository> open(const RepositoryKind& kind = GetParam()) {
    return kind.open(bucket_.store(), {config_, root_ / "run"});
  }

  std::unique_ptr<Repository> start_job(const RepositoryKind& kind = GetParam()) {
    std::unique_ptr<Repository> repository = open(kind);
    repository->lease();
    repository->refresh({});
    repository->claim();
    return repository;
  }

  /// A job that has ended. Where the repository under test keeps nothing, the one under it stands in.
  std::unique_ptr<Repository> start_earlier_job() {
    return start_job(GetParam().is_durable ? GetParam() : folder_kind());
  }

  struct Draft {
    Location files;
    std::string token;
    Manifest manifest;
  };

  Draft write_draft(Repository& repository, const std::string& stream, const std::string& name,
                    const std::string& weights) {
    const std::string token = repository.reserve(stream, name, "token" + std::to_string(++sequence_));
    Draft draft{repository.begin(stream, token), token};
    FolderWriter writer(draft.files.store, draft.files.path, 0);
    writer.write("model/weights", weights);
    draft.manifest.files = writer.finish();
    draft.manifest.catalog = std::make_shared<Catalog>();
    draft.manifest.stream = stream;
    draft.manifest.job = "job";
    draft.manifest.folder = repository.site().folder;
    draft.manifest.sequence = sequence_;
    return draft;
  }

  Listed save(Repository& repository, const std::string& stream, const std::string& name,
              const std::string& weights = "weights") {
    Draft draft = write_draft(repository, stream, name, weights);
    const Occupant old = repository.look_up(stream, name);
    Listed committed = repository.commit(draft.files, stream, name, draft.manifest);
    if (old.type == Occupant::Type::checkpoint && old.listed.path != committed.path) repository.remove(old.listed);
    return committed;
  }

  void damage_manifest(const Listed& checkpoint) {
    for (const Path& folder : GetParam().folders_of(checkpoint.path)) bucket_.store().put(folder / "cairn.json", "{}");
  }

  TemporaryFolder folder_;
  TestBucket bucket_;
  Path root_ = GetParam().is_in_bucket ? bucket_.url() : folder_.path();
  Config config_{.streams = {{.id = "a"}, {.id = "b"}}};
  int64_t sequence_ = 0;
};

TEST_P(RepositoryContract, ARunThatHasNeverStartedIsEmptyAndLookingCreatesNothing) {
  const auto repository = open();
  repository->check_lease();
  EXPECT_FALSE(repository->refresh({}));
  EXPECT_THAT(repository->list(), IsEmpty());
  EXPECT_FALSE(repository->read_record().has_value());
  EXPECT_EQ(repository->look_up("a", "one").type, Occupant::Type::nothing);
  EXPECT_THAT(bucket_.store().list(root_), IsEmpty());
}

TEST_P(RepositoryContract, ListsItsCommitsOldestFirstWithoutARefresh) {
  const auto repository = start_job();
  save(*repository, "b", "z", "first");
  const Listed second = save(*repository, "a", "y", "second");
  EXPECT_THAT(names_listed_by(*repository), ElementsAre("b/z", "a/y"));
  EXPECT_TRUE(second.in_place());
  EXPECT_EQ(second.summary->bytes, 6);
  EXPECT_EQ(weights_in(*repository, repository->list()[0]), "first");

  const Occupant occupant = repository->look_up("a", "y");
  ASSERT_EQ(occupant.type, Occupant::Type::checkpoint);
  EXPECT_EQ(weights_in(*repository, occupant.listed), "second");
  EXPECT_FALSE(repository->refresh(repository->list())) << "its own commits are no news";
}

TEST_P(RepositoryContract, ADraftIsNotListedAndLeavesNothingOnceAbandoned) {
  const auto repository = start_job();
  const Draft draft = write_draft(*repository, "a", "one", "weights");
  EXPECT_EQ(repository->begin("a", draft.token).path, draft.files.path);
  EXPECT_NE(repository->begin("a", "token2").path, draft.files.path);
  repository->refresh({});
  EXPECT_THAT(repository->list(), IsEmpty());
  repository->abandon(draft.files);
  EXPECT_FALSE(exists(draft.files.store, draft.files.path / "model"));
  EXPECT_EQ(exists(draft.files.store, draft.files.path), GetParam().is_in_bucket) << "only a tombstone may stay";
}

TEST_P(RepositoryContract, ACommitReplacesTheCheckpointOfItsName) {
  const auto repository = start_job();
  const Listed old = save(*repository, "a", "one", "old");
  save(*repository, "a", "two");
  const Listed now = save(*repository, "a", "one", "new");
  EXPECT_THAT(names_listed_by(*repository), ElementsAre("a/two", GetParam().numbers_names() ? "a/one.v2" : "a/one"));
  EXPECT_EQ(repository->look_up("a", "one").listed.path, now.path);
  EXPECT_EQ(weights_in(*repository, now), "new");
  EXPECT_TRUE(repository->remove(old).is_changed) << "what has its name now is not the one that was meant";
  EXPECT_EQ(weights_in(*repository, now), "new");
}

TEST_P(RepositoryContract, ACommitThatLacksAFileFailsAndLeavesWhatHadTheName) {
  const auto repository = start_job();
  save(*repository, "a", "one", "old");
  Draft draft = write_draft(*repository, "a", "one", "new");
  draft.files.store.remove(draft.files.path / "model/weights");
  EXPECT_THAT([&] { repository->commit(draft.files, "a", "one", draft.manifest); }, Fails(Kind::io, "model/weights"));
  ASSERT_THAT(names_listed_by(*repository), ElementsAre("a/one"));
  EXPECT_EQ(weights_in(*repository, repository->list()[0]), "old");
}

TEST_P(RepositoryContract, AMarkKeepsTheCheckpointAndFreesItsName) {
  const auto repository = start_job();
  std::vector<Listed> marked;
  for (const char* weights : {"first", "second"}) {
    marked.push_back(repository->mark(save(*repository, "a", "one", weights), std::string(kDamagedMark)));
    EXPECT_EQ(repository->look_up("a", "one").type, Occupant::Type::nothing);
  }
  repository->refresh({});
  ASSERT_EQ(repository->list().size(), 2);
  for (const Listed& one : repository->list()) EXPECT_TRUE(one.is_marked_damaged()) << one.path;
  EXPECT_EQ(weights_in(*repository, marked[0]), "first");
  EXPECT_EQ(weights_in(*repository, marked[1]), "second");
}

TEST_P(RepositoryContract, ARemovedCheckpointIsGoneAndItsNameIsFree) {
  const auto repository = start_job();
  const Listed first = save(*repository, "a", "one");
  save(*repository, "a", "two");
  EXPECT_TRUE(repository->remove(first).allows_removal());
  EXPECT_FALSE(repository->refresh({}));
  EXPECT_THAT(names_listed_by(*repository), ElementsAre("a/two"));
  EXPECT_EQ(repository->look_up("a", "one").type, Occupant::Type::nothing);
  EXPECT_TRUE(repository->remove(first).is_changed);
}

TEST_P(RepositoryContract, TakesUpWhatAnEarlierJobLeft) {
  {
    const auto earlier = start_earlier_job();
    earlier->write_record({.id = "the run"});
    save(*earlier, "a", "one", "first");
    save(*earlier, "a", "two", "second");
    write_draft(*earlier, "a", "three", "never committed");
  }
  const auto repository = start_job();
  EXPECT_EQ(repository->read_record().value().id, "the run");
  ASSERT_THAT(names_listed_by(*repository), ElementsAre("a/one", "a/two"));
  const std::vector<Listed> found = repository->list();
  EXPECT_TRUE(repository->remove(found[0]).allows_removal());
  EXPECT_EQ(weights_in(*repository, repository->mark(found[1], "branch-1")), "second");
  repository->write_record({.id = "another"});
  EXPECT_EQ(repository->read_record().value().id, "another");

  const auto reader = open();
  reader->refresh({});
  const std::vector<std::string> before{"a/one", "a/two"};
  EXPECT_EQ(names_listed_by(*reader), GetParam().is_durable ? names_listed_by(*repository) : before);
  EXPECT_EQ(reader->read_record().value().id, GetParam().is_durable ? "another" : "the run");
}

TEST_P(RepositoryContract, ReportsTheFilesThatAUserAddedAndNeverDeletesThem) {
  const Path path = save(*start_earlier_job(), "a", "one").path;
  write_text(bucket_.store(), path / "scores.txt", "mine");
  const auto repository = start_job();
  const Listed checkpoint = repository->list().at(0);
  EXPECT_THAT(repository->inspect(checkpoint).users_files, ElementsAre("scores.txt"));
  EXPECT_TRUE(repository->remove(checkpoint).allows_removal());
  EXPECT_THAT(repository->list(), IsEmpty());
  EXPECT_EQ(read_text(bucket_.store(), path / "scores.txt", kBlockSize), "mine");
}

TEST_P(RepositoryContract, ListsADamagedManifestAndDoesNotRemoveItsCheckpoint) {
  const Listed saved = save(*start_earlier_job(), "a", "one");
  damage_manifest(saved);
  const auto repository = start_job();
  ASSERT_THAT(names_listed_by(*repository), ElementsAre("a/one"));
  EXPECT_FALSE(repository->list()[0].sound());
  EXPECT_THAT(repository->look_up("a", "one").listed.damage, testing::HasSubstr("checksum"));
  EXPECT_TRUE(repository->remove(saved).is_changed);
  EXPECT_TRUE(exists(bucket_.store(), saved.path / "model/weights"));
}

TEST_P(RepositoryContract, RefusesTheLeaseWhileAnotherJobHasIt) {
  auto first = start_earlier_job();
  EXPECT_THAT([&] { open()->check_lease(); }, Fails(Kind::failed, "another job"));
  EXPECT_THAT([&] { open()->lease(); }, Fails(Kind::failed, "another job"));
  save(*first, "a", "one");
  first.reset();
  EXPECT_THAT(names_listed_by(*start_job()), ElementsAre("a/one"));
}

INSTANTIATE_TEST_SUITE_P(, RepositoryContract, testing::ValuesIn(repository_kinds()),
                         testing::PrintToStringParamName());

/// What holds only where jobs and users see each other's changes.
class DurableRepositoryContract : public RepositoryContract {};

TEST_P(DurableRepositoryContract, ARefreshFindsWhatOthersHaveAddedReplacedAndDeleted) {
  const auto job = start_job();
  const Listed first = save(*job, "a", "one");
  const auto reader = open();
  EXPECT_TRUE(reader->refresh({}));
  EXPECT_FALSE(reader->refresh({}));

  save(*job, "b", "two");
  EXPECT_THAT(names_listed_by(*reader), ElementsAre("a/one"));
  EXPECT_TRUE(reader->refresh({}));
  job->remove(first);
  EXPECT_TRUE(reader->refresh({}));
  const Listed replacement = save(*job, "b", "two", "other weights");
  EXPECT_TRUE(reader->refresh({}));
  ASSERT_THAT(names_listed_by(*reader), ElementsAre(replacement.short_name()));
  EXPECT_EQ(reader->list()[0].summary->content, replacement.summary->content);

  damage_manifest(replacement);
  EXPECT_TRUE(reader->refresh({replacement}));
  EXPECT_FALSE(reader->list().at(0).sound());
}

TEST_P(DurableRepositoryContract, AJobThatHasBeenDisplacedChangesNothingMore) {
  const auto first = start_job();
  const Listed saved = save(*first, "a", "one");
  GetParam().lose_lease(bucket_.store(), root_ / "run");
  const auto second = start_job();

  EXPECT_THAT([&] { save(*first, "a", "two"); }, Fails(Kind::usage, "taken over"));
  EXPECT_THAT([&] { first->mark(saved, "earlier"); }, Fails(Kind::usage, "taken over"));
  EXPECT_THAT([&] { first->remove(saved); }, Fails(Kind::usage, "taken over"));
  EXPECT_FALSE(second->refresh({}));
  EXPECT_THAT(names_listed_by(*second), ElementsAre("a/one"));
}

std::vector<RepositoryKind> durable_kinds() {
  std::vector<RepositoryKind> kinds = repository_kinds();
  std::erase_if(kinds, [](const RepositoryKind& kind) { return !kind.is_durable; });
  return kinds;
}

INSTANTIATE_TEST_SUITE_P(, DurableRepositoryContract, testing::ValuesIn(durable_kinds()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace cairn::test
