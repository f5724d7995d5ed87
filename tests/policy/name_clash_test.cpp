#include "policy/name_clash.h"

#include <gmock/gmock.h>

#include "policy/listings.h"

namespace cairn::test {
namespace {

/// The job "second" has resumed from the first one's step 20, and saves that step again.
TEST(NameClashPolicy, ReplacesOnlyWhatTheSaveIsKnownToSupersede) {
  using enum NameDecision::Action;
  const auto holds = [](const Listed& checkpoint) { return Occupant{Occupant::Type::checkpoint, checkpoint}; };
  const auto abandoned = [](Summary& summary) {
    summary.job = "abandoned";
    summary.lineage.branch = 0;
  };
  struct Case {
    const char* what;
    Occupant occupant;
    NameDecision::Action action;
    std::string mark;
    Edit edit_save;
    bool may_overwrite = false;
  };
  const std::vector<Case> cases{
      {"nothing", {}, take},
      {"something write-protected", {Occupant::Type::write_protected}, give_way},
      {"a folder of the user's", {Occupant::Type::other}, set_aside, "moved"},
      {"a damaged manifest", holds({.damage = "bad"}), set_aside, "damaged"},
      {"the same step", holds(saved_at(20)), replace},
      {"an earlier step, as under a name that counts epochs", holds(saved_at(10)), give_way},
      {"a user's copy", holds(moved_to(saved_at(20), "a/copy")), give_way},
      {"more state than the save has", holds(saved_at(20)), give_way, "", as_export},
      {"finite weights, when the save's are not", holds(saved_at(20)), give_way, "",
       [](Summary& it) { it.finite = false; }},
      {"an export that a crash undid", holds(saved_at(25, as_export)), replace},
      {"a checkpoint that the job did not go on from", holds(saved_at(25)), set_aside, "earlier"},
      {"an abandoned branch", holds(saved_at(20, abandoned)), set_aside, "branch-0"},
      {"another run", holds(saved_at(20, of_other_run)), set_aside, "other-run"},
      {"another run, with run.overwrite", holds(saved_at(20, of_other_run)), replace, "", {}, true}};
  const JobState job{"second", record_of_run(), {.ancestors = {{"first", 20}}, .undone = {{"first", 25}}}};
  for (const Case& one : cases) {
    const Listed save = saved_at(20, one.edit_save);
    const NameDecision decision =
        decide_name(one.occupant, {*save.summary, true, one.may_overwrite}, job, site_of_run());
    EXPECT_EQ(decision.action, one.action) << one.what;
    EXPECT_EQ(decision.mark, one.mark) << one.what;
  }
}

}  // namespace
}  // namespace cairn::test
