// Finding a plugin and loading it.

#include <gmock/gmock.h>

#include "plugin/library.h"
#include "plugin_api/libraries.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/scoped_variable.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Loading : public testing::Test {
 protected:
  static std::string refusal_to_load(const std::string& name, const std::vector<Path>& dirs) {
    return usage_error_of([&] { PluginPath(dirs).load(name); });
  }

  /// Gives the copy's path.
  Path copy_into(const std::string& folder, const Path& library) const {
    const Path copy = scratch / folder / library.filename();
    std::filesystem::create_directory(copy.parent_path());
    std::filesystem::copy_file(library, copy);
    return normal_path(copy);
  }

  TemporaryFolder scratch;
  ScopedVariable no_path{"CAIRN_PLUGIN_PATH", std::nullopt};
};

TEST_F(Loading, AMissingPluginGetsTheFoldersSearchedAndTheNearMiss) {
  const ScopedVariable path("CAIRN_PLUGIN_PATH", scratch.path().string());
  EXPECT_THAT(refusal_to_load("zero_shraded", {scratch / "gone"}),
              AllOf(HasSubstr("no plugin 'zero_shraded'. Did you mean 'zero_sharded'?"),
                    HasSubstr("libcairn_zero_shraded.so in: " + (scratch / "gone").string() + " (no such folder), " +
                              scratch.path().string() + ", "),
                    testing::EndsWith("lib/cairn/plugins")));
  EXPECT_THAT(refusal_to_load("parquet", {}),
              HasSubstr("Choose from: ddp_full, hf_export, torch_files, zero_sharded."));
}

TEST_F(Loading, AFileThatIsNoLibraryGetsTheLoadersReason) {
  write_file(scratch / file_of("text"), std::string(100, 'x'));
  EXPECT_THAT(refusal_to_load("text", {scratch.path()}),
              AllOf(HasSubstr("cannot load " + (scratch / file_of("text")).string()), HasSubstr("invalid ELF header")));
}

TEST_F(Loading, ALibraryWithNoEntryIsNoPlugin) {
  EXPECT_THAT(
      refusal_to_load("no_entry", {kBroken}),
      HasSubstr("libcairn_no_entry.so is a library but no Cairn plugin: it does not export cairn_plugin_entry"));
}

TEST_F(Loading, AnotherMajorVersionMustBeRebuilt) {
  EXPECT_THAT(refusal_to_load("next_major", {kBroken}),
              AllOf(HasSubstr("built for plugin ABI 2.3, but this Cairn has ABI 1.3"), HasSubstr("Rebuild")));
}

TEST_F(Loading, AFileUnderAnotherNameMustBeRenamed) {
  std::filesystem::copy_file(kStartingPoints / file_of("template"), scratch / file_of("mine"));
  EXPECT_THAT(refusal_to_load("mine", {scratch.path()}),
              HasSubstr("holds the plugin 'template'. Rename the file to libcairn_template.so."));
}

TEST_F(Loading, SearchesDirsThenTheEnvironmentThenTheInstalledFolder) {
  const Path installed = kShipped / file_of("ddp_full");
  const std::vector<Path> copies{copy_into("d", installed), copy_into("c", installed), copy_into("b", installed),
                                 copy_into("a", installed)};
  const ScopedVariable path("CAIRN_PLUGIN_PATH", (scratch / "b").string() + "::" + (scratch / "a").string());
  const auto found = [&] { return PluginPath({scratch / "d", scratch / "c"}).load("ddp_full")->file(); };
  for (const Path& copy : copies) {
    EXPECT_EQ(found(), copy);
    std::filesystem::remove(copy);
  }
  EXPECT_TRUE(std::filesystem::equivalent(found(), installed));
}

TEST_F(Loading, LoadsOnlyWhatIsAskedForAndThatOnce) {
  PluginPath plugins({kBroken});
  EXPECT_EQ(plugins.load("ddp_full"), plugins.load("ddp_full"));
  EXPECT_THAT(plugins.names(), testing::Contains("crashes"));
  EXPECT_FALSE(plugins.is_loaded("crashes"));
}

TEST_F(Loading, ANameCannotBeAPath) {
  // Put between the prefix and the suffix, this name would lead to a real plugin.
  copy_into("libcairn_sub", kStartingPoints / file_of("template"));
  EXPECT_THAT(refusal_to_load("sub/libcairn_template", {scratch.path()}),
              AllOf(HasSubstr("is no plugin name"), HasSubstr("plugins.dirs")));
}

}  // namespace
}  // namespace cairn::test
