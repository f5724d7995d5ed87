// Checking a plugin's options.

#include "plugin/options.h"

#include <gmock/gmock.h>

#include "plugin_api/libraries.h"
#include "support/errors.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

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
  return usage_error_of([&] { export_option(option, value); });
}

TEST(Options, ThoseLeftOutTakeTheirDefaults) {
  using testing::Field;
  EXPECT_THAT(resolve_options(Library(kShipped / file_of("hf_export")), {}, {}),
              testing::ElementsAre(Field(&OptionValue::text, "keep"), Field(&OptionValue::integer, 5'000'000'000),
                                   Field(&OptionValue::text, "zstd"), Field(&OptionValue::integer, 1),
                                   Field(&OptionValue::text, "none"), Field(&OptionValue::integer, 10),
                                   Field(&OptionValue::text, ""), Field(&OptionValue::text, ""),
                                   Field(&OptionValue::text, ""), Field(&OptionValue::text, "")));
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
  EXPECT_THAT(usage_error_of([&] { resolved(packed, "verbose", "yes"); }), HasSubstr("must be true|false, not 'yes'"));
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
    EXPECT_THAT(refusal_of_option("max_shard_size", bad),
                HasSubstr("max_shard_size must be a size from 1 to 4611686018427387904 bytes, such as 5GB"));
  }
}

TEST(Options, ANumberThatIsTooLargeIsToldTheLargestThatWorks) {
  const std::string largest = "4611686018427387904";
  for (const std::string option : {"max_shard_size", "full_every"}) {
    for (const Value& huge : {Value(1e30), Value("1e30"), Value("99999999999999999999")}) {
      EXPECT_THAT(refusal_of_option(option, huge), AllOf(HasSubstr(" to " + largest), Not(HasSubstr("at least"))));
    }
    EXPECT_EQ(export_option(option, largest).integer, std::stoll(largest));
  }
  EXPECT_THAT(refusal_of_option("level", 1e30), HasSubstr("from -7 to 19"));
}

TEST(Options, TakeAnyCaseSpacedUnitsAndWholeFloats) {
  EXPECT_EQ(export_option("dtype", "BFloat16").text, "bfloat16");
  for (const Value& size :
       {Value("2 GB"), Value("2gb"), Value(" 2 G "), Value("2\u00a0GB"), Value(2e9), Value(int64_t{2'000'000'000})}) {
    EXPECT_EQ(export_option("max_shard_size", size).integer, 2'000'000'000);
  }
  for (const Value& count : {Value("1e3"), Value(1e3)}) EXPECT_EQ(export_option("full_every", count).integer, 1000);
  EXPECT_THAT(refusal_of_option("full_every", "2.5"), HasSubstr("must be a whole number"));
  for (const Value& size : {Value("1,5 GB"), Value("1.5"), Value(1.5)}) {
    EXPECT_THAT(refusal_of_option("max_shard_size", size), HasSubstr("must be a size"));
  }
}

}  // namespace
}  // namespace cairn::test
