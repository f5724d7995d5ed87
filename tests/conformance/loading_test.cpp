// Finding a plugin, loading it, and checking its options.

#include <gmock/gmock.h>

#include <cstdlib>

#include "cairn/error.h"
#include "plugin/options.h"
#include "plugin_api/libraries.h"
#include "support/files.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// The message of the usage error that `body` must throw.
std::string refusal_of(const std::function<void()>& body) {
  try {
    body();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::usage) << error.what();
    return error.what();
  }
  return "nothing was refused";
}

class Loading : public testing::Test {
 protected:
  void SetUp() override { unsetenv("CAIRN_PLUGIN_PATH"); }
  void TearDown() override { unsetenv("CAIRN_PLUGIN_PATH"); }

  static std::string refusal_to_load(const std::string& name, const std::vector<Path>& dirs) {
    return refusal_of([&] { PluginPath(dirs).load(name); });
  }

  /// Gives the copy's path.
  Path copy_into(const std::string& folder, const Path& library) const {
    const Path copy = scratch / folder / library.filename();
    std::filesystem::create_directory(copy.parent_path());
    std::filesystem::copy_file(library, copy);
    return normal_path(copy);
  }

  TemporaryFolder scratch;
};

TEST_F(Loading, AMissingPluginGetsTheFoldersSearchedAndTheNearMiss) {
  setenv("CAIRN_PLUGIN_PATH", scratch.path().c_str(), 1);
  EXPECT_THAT(refusal_to_load("zero_shraded", {scratch / "gone"}),
              AllOf(HasSubstr("no plugin 'zero_shraded'. Did you mean 'zero_sharded'?"),
                    HasSubstr("libcairn_zero_shraded.so in: " + (scratch / "gone").string() + " (no such folder), " +
                              scratch.path().string() + ", "),
                    testing::EndsWith("lib/cairn/plugins")));
  EXPECT_THAT(refusal_to_load("parquet", {}), HasSubstr("Choose from: ddp_full, hf_export, zero_sharded."));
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
              AllOf(HasSubstr("built for plugin ABI 2.0, but this Cairn has ABI 1.0"), HasSubstr("Rebuild")));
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
  setenv("CAIRN_PLUGIN_PATH", ((scratch / "b").string() + "::" + (scratch / "a").string()).c_str(), 1);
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

// ---- Options ------------------------------------------------------------------------------------

OptionValue resolved(const Library& library, const std::string& option, const Value& value) {
  const std::vector<OptionValue> values =
      resolve_options(library, {{option, value}}, [](const std::string& name) { return "run.toml:7: " + name; });
  size_t index = 0;
  while (library.options().at(index).name != option) ++index;
  return values.at(index);
}

OptionValue export_option(const std::string& option, const Value& value) {
  return resolved(Library(kShipped / file_of("hf_export")), option, value);
}

std::string refusal_of_option(const std::string& option, const Value& value) {
  return refusal_of([&] { export_option(option, value); });
}

TEST(Options, ThoseLeftOutTakeTheirDefaults) {
  using testing::Field;
  EXPECT_THAT(resolve_options(Library(kShipped / file_of("hf_export")), {}, {}),
              testing::ElementsAre(Field(&OptionValue::text, "keep"), Field(&OptionValue::integer, 5'000'000'000),
                                   Field(&OptionValue::text, "zstd"), Field(&OptionValue::integer, 1),
                                   Field(&OptionValue::text, "none"), Field(&OptionValue::integer, 10),
                                   Field(&OptionValue::text, ""), Field(&OptionValue::text, ""),
                                   Field(&OptionValue::text, "")));
}

TEST(Options, ATypoGetsItsPlaceAndTheNearMiss) {
  EXPECT_EQ(refusal_of_option("compresion", "none"),
            "run.toml:7: compresion is not an option of hf_export. Did you mean 'compression'?");
  EXPECT_THAT(refusal_of_option("colour", "red"), HasSubstr("Choose from: dtype, max_shard_size, compression, level"));
}

TEST(Options, AWholeNumberMustBeOneAndInRange) {
  EXPECT_EQ(export_option("level", int64_t{-7}).integer, -7);
  EXPECT_EQ(export_option("level", "19").integer, 19);
  EXPECT_EQ(refusal_of_option("level", int64_t{20}),
            "run.toml:7: level must be a whole number from -7 to 19, not '20'.");
  for (const Value& bad : std::vector<Value>{int64_t{-8}, 1.5, true, "high", "3x", ""}) {
    EXPECT_THAT(refusal_of_option("level", bad), HasSubstr("must be a whole number"));
  }
}

TEST(Options, AFlagIsTrueOrFalse) {
  const Library packed(kStartingPoints / file_of("packed"));
  EXPECT_EQ(resolved(packed, "verbose", true).integer, 1);
  EXPECT_EQ(resolved(packed, "verbose", "false").integer, 0);
  EXPECT_THAT(refusal_of([&] { resolved(packed, "verbose", "yes"); }), HasSubstr("must be true|false, not 'yes'"));
}

TEST(Options, AChoiceMayBeInAnyCaseButMustBeListed) {
  EXPECT_EQ(export_option("dtype", "BF16").text, "bf16");
  EXPECT_EQ(refusal_of_option("compression", "zsdt"),
            "run.toml:7: compression must be none|zstd|planes, not 'zsdt'. Did you mean 'zstd'?");
  EXPECT_THAT(refusal_of_option("compression", "brotli"), AllOf(HasSubstr("none|zstd"), Not(HasSubstr("Did you"))));
}

TEST(Options, ASizeIsBytesOrHasAUnit) {
  const std::vector<std::pair<Value, int64_t>> sizes{{"500MB", 500'000'000},  {"2GiB", int64_t{2} << 30},
                                                     {"2 GB", 2'000'000'000}, {"1.5kib", 1536},
                                                     {int64_t{4097}, 4097},   {5e9, 5'000'000'000}};
  for (const auto& [given, bytes] : sizes) EXPECT_EQ(export_option("max_shard_size", given).integer, bytes);
  for (const Value& bad : std::vector<Value>{"GB", "2 parsecs", "-1MB", "1e30", int64_t{0}, true}) {
    EXPECT_THAT(refusal_of_option("max_shard_size", bad), HasSubstr("max_shard_size must be a size of at least 1"));
  }
}

}  // namespace
}  // namespace cairn::test
