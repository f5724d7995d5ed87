// The commands' flags for plugins, and the paths that commands refuse.
#include "base/text.h"
#include "end_to_end/fixture.h"
#include "plugin_api/libraries.h"

namespace cairn::test {
namespace {

using PluginFlagsTest = TrainingTest;

TEST_F(PluginFlagsTest, CommandsLoadARunsOwnPluginOnlyWhenAFlagSaysWhereItIs) {
  // The plugin and the config both lie in the run folder, as they might in a stranger's.
  write_file(folder_ / "run/run.toml", read_file(folder_ / "run.toml") + "[plugins]\ndirs = ['run']\n");
  std::filesystem::copy(kStartingPoints / file_of("template"), folder_ / "run");
  ASSERT_THAT(cairn({"train", "run/run.toml", "--set=run.dir=run", "--set=train.steps=1",
                     "--set=checkpoint.state.plugin=template"}),
              Succeeds());
  ASSERT_THAT(cairn({"convert", "run/state", "delta", "--plugin=hf_export", "--option=delta=base_model",
                     "--option=base_model=run/state", "--plugin-dir", "run"}),
              Succeeds());

  for (const Command& command : std::vector<Command>{{"diff", "run/state", "run/state"},
                                                     {"convert", "run/state", "a", "--plugin=ddp_full", "--overwrite"},
                                                     {"verify", "delta"},
                                                     {"unpack", "delta", "b", "--overwrite"}}) {
    SCOPED_TRACE(command[0]);
    EXPECT_THAT(cairn(command), testing::AllOf(testing::Not(Succeeds()), Logs("no plugin 'template'"),
                                               Logs("--plugin-dir FOLDER or --config")));
    EXPECT_THAT(cairn(command + Command{"--plugin-dir", "elsewhere", "--plugin-dir", "run"}), Succeeds());
    EXPECT_THAT(cairn(command + Command{"--config", "run/run.toml"}), Succeeds());
  }
  EXPECT_THAT(cairn({"plugins", "list", "--config=run/run.toml"}), Prints("libcairn_template.so"));
  EXPECT_THAT(cairn({"inspect", "run/state", "--plugin-dir=run"}), Succeeds());
}

TEST_F(PluginFlagsTest, PluginsCheckTakesOptionsAndBlamesNoPluginForAMistypedOne) {
  const Command check{"plugins", "check", kBroken / file_of("fails_by_option"), "--option"};
  EXPECT_THAT(cairn(check + Command{"chunk_sise=2KiB"}),
              testing::AllOf(ExitsWith(2), Logs("Did you mean 'chunk_size'?"), testing::Not(Prints("conform"))));
  EXPECT_THAT(cairn(check + Command{"chunk_size=2KiB"}),
              testing::AllOf(ExitsWith(1), Prints("this chunk size is broken")));
}

using UrlTest = TrainingTest;

TEST_F(UrlTest, NoCommandOrKeyTakesAUrlThatNoPluginServesForALocalFolder) {
  ASSERT_THAT(train({.settings = {"train.steps=1", "checkpoint.export.plugin=hf_export"}}), Succeeds());
  const std::string url = "gs://bucket/a";
  std::vector<Command> commands{{"convert", "run/state", url, "--plugin=ddp_full"},
                                {"convert", url, "a", "--plugin=ddp_full"},
                                {"convert", "run/state", "a", "--plugin=hf_export", "--option=tokenizer=" + url},
                                {"convert", "run/state", "a", "--plugin=hf_export", "--option=base_model=" + url},
                                {"unpack", "run/export", url},
                                {"diff", "run/state", url},
                                {"verify", "run/state", "--plugin-dir", url},
                                {"verify", "run/state", "--config", url},
                                {"inspect", url},
                                {"ls", url},
                                {"plugins", "check", url},
                                {"train", url}};
  for (const char* key : {"run.dir", "resume.from", "plugins.dirs", "model.from", "data.path", "eval.path"}) {
    commands.push_back({"train", "run.toml", "--set", join({key, url}, "=")});
  }
  const auto is_refused = testing::AllOf(ExitsWith(2), Logs("is a URL"));
  for (const Command& command : commands) EXPECT_THAT(cairn(command), is_refused) << join(command, " ");
  EXPECT_THAT(run(Command{"env", "CAIRN_PLUGIN_PATH=a:" + url} + cairn_command({"plugins"})), is_refused);
  EXPECT_THAT(names_in(folder_.path()), testing::Not(testing::Contains("gs:")));

  EXPECT_THAT(cairn({"unpack", "run/export", "./" + url}), Succeeds());
  EXPECT_THAT(cairn({"verify", "./" + url}), Succeeds());
}

}  // namespace
}  // namespace cairn::test
