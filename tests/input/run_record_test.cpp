#include "manifest/run_record.h"

#include <gmock/gmock.h>

#include "manifest/sealed.h"
#include "plugin_api/round_trip.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

std::string failure_to_read_record(const std::string& text) {
  const Folder run(Texts{{"cairn-run.json", text}});
  return failure_of([&] { read_run_record(FileSystem::local(), run.path()); });
}

TEST(RunRecord, ANewerVersionIsNotTakenForDamage) {
  EXPECT_THAT(failure_to_read_record(seal(2, {{"runs", "[]"}})),
              AllOf(HasSubstr("cairn-run.json has format version 2"), testing::Not(HasSubstr("Delete"))));
  EXPECT_THAT(failure_to_read_record(seal(1, {{"runs", "[]"}})),
              AllOf(HasSubstr("is not valid"), HasSubstr("Delete it")));
}

TEST(RunRecord, RefusesAJobNumberThatWouldOverflowTheSequence) {
  EXPECT_EQ(failure_to_read_record(encode_run_record({.id = "a", .job_number = INT32_MAX})), "");
  EXPECT_THAT(failure_to_read_record(encode_run_record({.id = "a", .job_number = INT64_MAX / 1000})),
              HasSubstr("is not valid"));
}

TEST(RunRecord, KeepsANameThatIsNotUtf8) {
  const Folder run;
  FileSystem::local().put(run / kRunRecordName, encode_run_record({.id = "a", .earlier_damage = {"saves/caf\xe9"}}));
  EXPECT_THAT(read_run_record(FileSystem::local(), run.path()).value().earlier_damage,
              testing::ElementsAre("saves/caf\xe9"));
}

}  // namespace
}  // namespace cairn::test
