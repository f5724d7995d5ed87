// Configs as people save and type them.
#include <gmock/gmock.h>
#include <pwd.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/text.h"
#include "config/name_template.h"
#include "plugin_api/round_trip.h"
#include "support/scoped_variable.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

Config config_from(const std::string& text, const std::vector<std::string>& overrides = {}) {
  const Folder folder(Texts{{"mes réglages.toml", text}});
  return Config::load(folder / "mes réglages.toml", overrides);
}

TEST(Typed, AConfigInAnotherEncodingIsToldSo) {
  using namespace std::string_literals;
  for (const std::string& text : {"\xff\xfe[\0r\0"s, "\xfe\xff\0[\0r"s}) {
    EXPECT_THAT(failure_of([&] { config_from(text); }),
                HasSubstr("réglages.toml is not UTF-8 in line 1. Save it as UTF-8."));
  }
  // Without a byte-order mark, UTF-16 of ASCII text is valid UTF-8 that has NULs in it.
  EXPECT_THAT(failure_of([] { config_from("[\0r\0"s); }), HasSubstr("réglages.toml:1: not valid TOML"));
  EXPECT_THAT(failure_of([] { config_from("[run]\ndir = 'caf\xe9'\n"); }), HasSubstr("is not UTF-8 in line 2"));
}

TEST(Typed, ATableHeaderThatStartsWithNoKeyIsAnError) {
  for (const char* text : {"[!run]", "[.run]", "[[=]]"}) {
    EXPECT_THAT(failure_of([&] { config_from(text); }), HasSubstr("réglages.toml:1: not valid TOML")) << text;
  }
}

TEST(Typed, ATildeIsTheHomeFolderInEveryPath) {
  const Folder home(Texts{{"base/tokenizer.json", "{}"}});
  const ScopedVariable home_variable("HOME", home.path().string());
  const Config config = config_from("run.dir = '~/my runs/é'\nplugins.dirs = ['~']\nresume.from = '~/old'");
  EXPECT_EQ(run_folder_of(config), home / "my runs/é");
  EXPECT_THAT(config.plugin_dirs, testing::ElementsAre(home.path()));
  EXPECT_EQ(config.resume.from, home / "old");
  EXPECT_EQ(failure_of([] { plugin_of("hf_export", {{"tokenizer", "~/base/"}}); }), "");
  const ScopedVariable path("CAIRN_TEST_PATH", "~/a::b");
  EXPECT_THAT(folders_in("CAIRN_TEST_PATH"), testing::ElementsAre(home / "a", "b"));
}

TEST(Typed, AByteOrderMarkAndWindowsLineEndsChangeNothing) {
  const Config config = config_from("\xEF\xBB\xBF[run]\r\ndir = 'runs/é/' # mine\r\nseed = 1e3\r\n");
  EXPECT_EQ(config.dir, "runs/é/");
  EXPECT_EQ(config.seed, 1000);
}

TEST(Typed, ALargeFileNamedForTheConfigIsNotReadWhole) {
  const Folder folder(Texts{{"corpus.txt", ""}});
  std::filesystem::resize_file(folder / "corpus.txt", uint64_t{1} << 36);
  EXPECT_THAT(failure_of([&] { Config::load(folder / "corpus.txt"); }), HasSubstr("limit of 10 MB for a config"));
}

TEST(Typed, WhatOnlyAShellExpandsNeverBecomesTheRunFolder) {
  for (const char* dir : {"/scratch/$USER/runs", "${SCRATCH}/runs"}) {
    EXPECT_THAT(failure_of([&] { run_folder_of({.dir = dir}); }), HasSubstr("has a shell variable"));
  }
  EXPECT_THAT(failure_of([] { run_folder_of({.dir = "~ada/runs"}); }), HasSubstr("not this user's home"));
  EXPECT_EQ(run_folder_of({.dir = "5$/a~$"}), "5$/a~$");
}

TEST(Typed, WithNoHomeVariableATildeIsStillTheUsersHome) {
  const ScopedVariable home("HOME", "");
  const passwd* user = getpwuid(getuid());
  EXPECT_EQ(expand_home("~/runs"), std::string(user != nullptr ? user->pw_dir : "~") + "/runs");
}

TEST(Typed, ACheckpointCannotTakeTheNameOfALink) {
  for (const char* name : {"latest", "best"}) {
    EXPECT_THAT(failure_of([&] { check_name_template(name, {}); }), HasSubstr("not 'latest' or 'best'"));
  }
}

TEST(Typed, ATimeHasUnitsAndFitsAClock) {
  for (const char* time : {"'10m'", "'10 Minutes'", "'10 mins'", "'600'", "600", "6e2"}) {
    EXPECT_EQ(config_from(std::string("run.timeout = ") + time).timeout, 600) << time;
  }
  for (const char* time : {"'1e308 days'", "1e300", "'1h30m'", "'10:00'"}) {
    EXPECT_THAT(failure_of([&] { config_from(std::string("run.timeout = ") + time); }),
                HasSubstr("run.timeout must be"));
  }
}

}  // namespace
}  // namespace cairn::test
