#include "policy/start.h"

#include <gmock/gmock.h>

#include "cairn/error.h"
#include "policy/branches.h"
#include "policy/listings.h"

namespace cairn::test {
namespace {

Lineage origin_at(const Path& path) { return {.origin = path, .origin_relative = path.lexically_relative("/run")}; }

struct StartCase {
  const char* what;
  Resume resume;
  std::vector<Listed> listed;
  std::string outcome;  ///< how it begins
  std::optional<RunRecord> record = record_of_run();
  bool overwrite = false;
};

/// In words: whether the job goes on along its branch, and what it loads. Or else its error.
std::string outcome_of(const StartCase& one) {
  const Config config{.overwrite = one.overwrite, .resume = one.resume};
  const RunSite site = site_of_run();
  const StartFacts facts{config, site, one.listed, {"exports"}, origin_at(one.resume.from)};
  try {
    const Course course = choose_course(facts, one.record, {.id = "new"});
    const Source source = choose_source(facts, course);
    const std::map<Source::Type, std::string> loads{
        {Source::Type::nothing, "from nothing"},
        {Source::Type::named, "from what is named"},
        {Source::Type::newest, "from " + source.checkpoint.short_name()},
        {Source::Type::origin_in_run, "from its origin " + source.checkpoint.short_name()},
        {Source::Type::origin_elsewhere, "from its origin elsewhere"}};
    return (course.continues ? "goes on " : "branches ") + loads.at(source.type);
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(StartPolicy, TakesTheNewestOfTheCurrentHistoryOrSaysWhyNot) {
  const Listed ten = saved_at(10);
  const Listed twenty = saved_at(20);
  const Listed exported = saved_at(30, [](Summary& summary) {
    as_export(summary);
    summary.stream = "exports";
  });
  const Listed unreadable{.path = "/run/a/step-30", .damage = "bad"};
  const std::vector<Listed> diverged{ten, saved_at(20, by_job("here", 10)), saved_at(21, by_job("there", 10))};

  Lineage rollback = origin_at(ten.path);
  rollback.id = "rollback";
  const RunRecord rolled_back = branched(record_of_run(), rollback, ten.summary.get(), {ten, twenty}, site_of_run());
  const Listed after_rollback = saved_at(15, [&](Summary& summary) {
    summary.sequence = 21;
    summary.job = "second";
    summary.lineage = rolled_back.lineage;
    summary.history = rolled_back.history;
  });
  const RunRecord fine_tune = branched(record_of_run(), origin_at("/models/base"), nullptr, {}, site_of_run());

  const std::vector<StartCase> cases{
      {"an empty folder", {}, {}, "goes on from nothing", std::nullopt},
      {"a requeue", {}, {ten, twenty}, "goes on from a/step-20"},
      {"a run record that was lost", {}, {ten, twenty}, "goes on from a/step-20", std::nullopt},
      {"a newer export", {}, {twenty, exported}, "goes on from a/step-20"},
      {"only exports", {}, {exported}, "goes on from nothing"},
      {"damage", {}, {ten, moved_to(twenty, "a/step-20.damaged")}, "goes on from a/step-10"},
      {"only damage", {}, {moved_to(unreadable, "a/step-30.damaged")}, "/run has checkpoints, but each is damaged"},
      {"a damaged export", {}, {moved_to(unreadable, "exports/step-30.damaged")}, "goes on from nothing"},
      {"another run's, kept beside it",
       {},
       {ten, moved_to(saved_at(90, of_other_run), "old/x")},
       "goes on from a/step-10"},
      {"a newer conversion", {}, {ten, saved_at(20, as_conversion)}, "goes on from a/step-10"},
      {"only a conversion, in a stream", {}, {saved_at(20, as_conversion)}, "goes on from a/step-20"},
      {"histories that have diverged", {}, diverged, "/run holds histories that have diverged"},
      {"one of those, named", {diverged[1].path}, diverged, "branches from what is named"},
      {"none", {"none"}, {}, "branches from nothing"},
      {"none, over checkpoints", {"none"}, {ten}, "resume.from is \"none\", but /run holds"},
      {"none, with run.overwrite", {"none"}, {ten}, "branches from nothing", record_of_run(), true},
      {"a rollback", {ten.path}, {ten, twenty}, "branches from what is named"},
      {"its requeue, before a save", {ten.path}, {ten, twenty}, "goes on from its origin a/step-10", rolled_back},
      {"the same, with auto", {}, {ten, twenty}, "goes on from a/step-10", rolled_back},
      {"its requeue, after a save", {ten.path}, {ten, twenty, after_rollback}, "goes on from a/step-15", rolled_back},
      {"the same, with a record from a backup", {}, {ten, twenty, after_rollback}, "goes on from a/step-15"},
      {"the rollback again, on purpose",
       {.from = ten.path, .branch = true},
       {ten, after_rollback},
       "branches",
       rolled_back},
      {"a fine-tune's requeue, before a save", {"/models/base"}, {}, "goes on from what is named", fine_tune},
      {"the same, with auto", {}, {}, "goes on from its origin elsewhere", fine_tune}};
  for (const StartCase& one : cases) EXPECT_THAT(outcome_of(one), testing::StartsWith(one.outcome)) << one.what;
}

}  // namespace
}  // namespace cairn::test
