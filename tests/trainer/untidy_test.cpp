// Text and model folders as people save them, or as a stranger might.
#include <gmock/gmock.h>

#include "config/hugging_face.h"
#include "data/token_file.h"
#include "support/errors.h"
#include "support/files.h"

namespace cairn::trainer {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

class UntidyTest : public testing::Test {
 protected:
  std::vector<int64_t> tokens_of(const std::string& contents, TokenFormat format = TokenFormat::bytes) {
    test::write_file(folder_ / "data", contents);
    const TokenFile file(folder_ / "data", format);
    std::vector<int64_t> tokens(file.size());
    file.read(0, tokens);
    return tokens;
  }

  ModelConfig model_of(const std::string& config_json) {
    test::write_file(folder_ / "mon modèle/config.json", config_json);
    return read_config_json(folder_ / "mon modèle/");
  }

  test::TemporaryFolder folder_;
};

TEST_F(UntidyTest, TextFromWindowsGivesTheSameTokens) {
  const std::vector<int64_t> clean = tokens_of("é\n\nb\rc\n");
  EXPECT_EQ(tokens_of("\xEF\xBB\xBFé\n\nb\rc\n"), clean);
  EXPECT_EQ(tokens_of("\xEF\xBB\xBFé\r\n\r\nb\rc\r\n"), clean);
  EXPECT_THAT(test::usage_error_of([&] { tokens_of("\xEF\xBB\xBF"); }), HasSubstr("is empty"));
}

TEST_F(UntidyTest, BytesThatAreNotTextAreLeftAsTheyAre) {
  EXPECT_THAT(tokens_of("\x80\r\n"), testing::ElementsAre(0x80, '\r', '\n'));
  EXPECT_THAT(tokens_of("\r\n", TokenFormat::uint16), testing::ElementsAre(0x0A0D));
  EXPECT_THAT(tokens_of("\xff\xfe", TokenFormat::uint16), testing::ElementsAre(0xFEFF));
}

TEST_F(UntidyTest, DataInAnotherFormatIsNotTakenForTokens) {
  EXPECT_THAT(test::usage_error_of([&] { tokens_of("\xff\xfeh\0i\0"s); }), HasSubstr("is UTF-16"));
  EXPECT_THAT(test::usage_error_of([&] { tokens_of("\x1f\x8b\x08\0"s); }), HasSubstr("gzip"));
  EXPECT_THAT(test::usage_error_of([&] { tokens_of("\x93NUMPY\1\0"s, TokenFormat::uint16); }), HasSubstr("tofile"));
  EXPECT_THAT(test::usage_error_of([&] { tokens_of("version https://git-lfs.github.com"); }),
              HasSubstr("git lfs pull"));
}

TEST_F(UntidyTest, AConfigJsonMayWriteWholeNumbersAsFloats) {
  EXPECT_EQ(model_of(R"({"model_type": "gpt2", "n_layer": 6.0})").layers, 6);
}

TEST_F(UntidyTest, ABadConfigJsonIsToldWhyAndWhere) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{\n\"model_type\": \"gpt2\",\n}", "line 3"},
      {"\xff\xfe{\0}\0"s, "config.json is not UTF-8 in line 1. Save it as UTF-8."},
      {R"({"model_type": "gpt2", "n_layer": 1e999})", "overflow"},
      {R"({"model_type": "gpt2", "n_layer": 6.5})", "must be a whole number"},
      {R"({"model_type": )" + std::string(100'000, '[') + std::string(100'000, ']') + "}", "limit of 64"}};
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(test::usage_error_of([&, &text = text] { model_of(text); }), HasSubstr(message));
  }
}

TEST_F(UntidyTest, AConfigJsonIsNeitherHugeNorALinkToAPrivateFile) {
  const auto error = [&] { return test::usage_error_of([&] { read_config_json(folder_ / "model"); }); };
  test::write_file(folder_ / "model/config.json", "");
  std::filesystem::resize_file(folder_ / "model/config.json", uint64_t{2} << 30);
  EXPECT_THAT(error(), HasSubstr("more than the limit of 100 MB"));

  std::filesystem::rename(folder_ / "model/config.json", folder_ / "private");
  std::filesystem::create_symlink("../private", folder_ / "model/config.json");
  EXPECT_THAT(error(), HasSubstr("outside its folder"));
}

}  // namespace
}  // namespace cairn::trainer
