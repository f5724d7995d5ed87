// The program as a newcomer meets it.
#include <fmt/format.h>

#include "base/text.h"
#include "cairn/version.h"
#include "end_to_end/fixture.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;

/// The first word of each entry under the heading "Subcommands".
std::vector<std::string> subcommands_in(const std::string& help) {
  std::vector<std::string> names;
  const size_t heading = lowercase(help).find("\nsubcommands:\n");
  if (heading == std::string::npos) return names;
  for (const std::string& line : split(help.substr(heading), '\n')) {
    if (line.find_first_not_of(' ') == 2) names.push_back(split(line.substr(2), ' ').front());
  }
  return names;
}

class UsageTest : public TrainingTest {
 protected:
  /// Runs the example in a command's help, and then those of its subcommands.
  void try_examples(const Command& command) {
    const Outcome help = cairn(command + Command{"--help"});
    ASSERT_THAT(help, AllOf(Succeeds(), Prints("Example: " + join(Command{"cairn"} + command, " "))));
    const std::string example = split(help.out.substr(help.out.find("Example: ") + 9), '\n').front();
    EXPECT_THAT(run({"sh", "-c", R"(PATH="$0:$PATH"; )" + example, CAIRN_BUILD_DIR "/bin"}, folder_.path()), Succeeds())
        << example;
    if (!command.empty()) tried_.push_back(join(command, " "));
    for (const std::string& name : subcommands_in(help.out)) try_examples(command + Command{name});
  }

  std::vector<std::string> tried_;
};

TEST_F(UsageTest, TheStarterConfigLearnsAndEveryCommandHasAnExampleThatWorksAndASectionInTheManual) {
  fs::copy(CAIRN_SOURCE_DIR "/configs/corpus.txt", folder_.path(), fs::copy_options::overwrite_existing);
  fs::create_directory(folder_ / "my_plugins");
  fs::copy(CAIRN_BUILD_DIR "/tests/plugins/libcairn_template.so", folder_ / "my_plugins");
  try_examples({});

  const std::vector<double> losses = column("runs/first", "loss");
  EXPECT_LT(losses.back(), 0.9 * losses.front());
  EXPECT_THAT(tried_, testing::IsSupersetOf({"init", "train", "unpack", "plugins check"}));
  const std::string manual = read_file(CAIRN_SOURCE_DIR "/docs/commands.md");
  for (const std::string& command : tried_) EXPECT_THAT(manual, testing::HasSubstr("\ncairn " + command));
}

TEST_F(UsageTest, TellsItsVersionAndHelpsWithAWrongCommandLine) {
  EXPECT_EQ(cairn({"--version"}).out,
            fmt::format("cairn {}.{}.{}\n", CAIRN_VERSION_MAJOR, CAIRN_VERSION_MINOR, CAIRN_VERSION_PATCH));
  EXPECT_THAT(cairn({}), AllOf(ExitsWith(2), Logs("inspect")));
  EXPECT_THAT(cairn({"trian"}), AllOf(ExitsWith(2), Logs("Did you mean 'train'?")));
  EXPECT_THAT(cairn({"verify"}), AllOf(ExitsWith(2), Logs("CHECKPOINT")));
  EXPECT_THAT(cairn({"train", "run.toml", "--nproc", "0"}), AllOf(ExitsWith(2), Logs("--nproc")));
  EXPECT_THAT(run(Command{"sh", "-c", R"("$@" >/dev/full)", "sh"} + cairn_command({"init"})),
              AllOf(ExitsWith(1), Logs("cannot write to stdout")));
}

TEST_F(UsageTest, EveryPathTakesATildeAndEveryFolderATrailingSlash) {
  const auto from_elsewhere = [&](const Command& arguments) {
    const Command env{"env", "HOME=" + folder_.path().string()};
    const Outcome outcome = run(env + cairn_command(arguments), folder_ / "elsewhere");
    EXPECT_THAT(outcome, Succeeds()) << join(arguments, " ");
  };
  fs::create_directories(folder_ / "elsewhere");
  fs::create_directories(folder_ / "mine");
  fs::copy(CAIRN_BUILD_DIR "/tests/plugins/libcairn_template.so", folder_ / "mine");
  const Command train{"train", "~/run.toml", "--set=data.path=~/corpus.txt", "--set=train.steps=1"};
  const std::string delta =
      "--set=checkpoint.export={plugin='hf_export', options={base_model='~/a/export/step-1/', "
      "tokenizer='~/a/export/step-1/', delta='base_model'}}";
  from_elsewhere(train + Command{"--set=run.dir=~/a/", "--set=checkpoint.export.plugin=hf_export"});
  from_elsewhere(train + Command{"--set=run.dir=~/b/", "--set=model={from='~/a/export/latest/'}",
                                 "--set=eval.path=~/corpus.txt", "--set=resume.from=~/a/state/",
                                 "--set=plugins.dirs=~/mine/", "--set=checkpoint.state.plugin=template", delta});
  from_elsewhere({"ls", "~/a/"});
  from_elsewhere({"inspect", "~/a/state/latest/"});
  from_elsewhere({"verify", "~/b/export/"});
  from_elsewhere({"convert", "~/a/state/", "~/c/", "--plugin=hf_export", "--option=tokenizer=~/a/export/step-1/"});
  from_elsewhere({"unpack", "~/b/export/step-1/", "~/d/"});
  from_elsewhere({"diff", "~/c/", "~/d/"});
  EXPECT_THAT(names_in(folder_ / "elsewhere"), testing::IsEmpty());
}

}  // namespace
}  // namespace cairn::test
