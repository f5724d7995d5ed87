#include <gmock/gmock.h>

#include "conformance/suite.h"
#include "support/files.h"
#include "support/scoped_variable.h"

namespace cairn::test {
namespace {

/// "CHECK: MESSAGE" for each check that a storage plugin fails.
std::vector<std::string> storage_failures(const std::string& fault, const Path& library = CAIRN_BUILD_DIR
                                                                    "/tests/broken_plugins/storage/libcairn_dir.so") {
  const TemporaryFolder root;
  write_file(root / "bucket/kbystander", "0123456789abcdef");
  const ScopedVariable chosen_root("CAIRN_DIR_ROOT", root.path());
  const ScopedVariable chosen_fault("CAIRN_TEST_FAULT", fault);
  std::vector<std::string> failures;
  check_storage_conformance(library, "dir://bucket/scratch", [&](const std::string& check, const std::string& failure) {
    if (!failure.empty()) failures.push_back(check + ": " + failure);
  });
  EXPECT_THAT(names_in(root / "bucket"), testing::ElementsAre("kbystander"));
  return failures;
}

TEST(StorageConformance, TheTemplatePassesEvenWithTheTableOfALaterVersion) {
  EXPECT_THAT(storage_failures(""), testing::IsEmpty());
}

TEST(StorageConformance, APluginThatCannotBeUsedFailsTheFirstCheck) {
  using testing::ElementsAre, testing::HasSubstr;
  EXPECT_THAT(storage_failures("next major"), ElementsAre(HasSubstr("built for storage ABI 2.1")));
  EXPECT_THAT(storage_failures("lacks remove"), ElementsAre(HasSubstr("lacks `put` or `remove`")));
  EXPECT_THAT(storage_failures("lists other keys"), ElementsAre(HasSubstr("lacks the prefix")));
  EXPECT_THAT(storage_failures("", CAIRN_BUILD_DIR "/lib/cairn/plugins/libcairn_ddp_full.so"),
              ElementsAre(HasSubstr("is a file format")));
}

TEST(StorageConformance, EachFaultFailsItsOwnChecks) {
  using testing::ElementsAre, testing::HasSubstr;
  EXPECT_THAT(storage_failures("ignores conditions"),
              ElementsAre(HasSubstr("needs a free key replaces an object"), HasSubstr("8 of 8 writers")));
  EXPECT_THAT(storage_failures("lists one page"), ElementsAre(HasSubstr("lists more than 1,000 keys")));
  EXPECT_THAT(storage_failures("crashes on accents"), ElementsAre(HasSubstr("punctuation: it crashed")));
}

}  // namespace
}  // namespace cairn::test
