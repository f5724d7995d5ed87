#include <gmock/gmock.h>

#include <array>

#include "base/text.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "core/plain_job.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/scoped_variable.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using Kind = Error::Kind;

class ConfigTest : public testing::Test {
 protected:
  Config load(const std::string& text, const std::vector<std::string>& overrides = {}) {
    write_file(folder_ / "run.toml", text);
    return checked(Config::load(folder_ / "run.toml", overrides));
  }

  TemporaryFolder folder_;
};

TEST_F(ConfigTest, ReadsEveryKeyOfAStream) {
  const Config config = load(R"(
    [checkpoint.recovery]
    plugin = "zero_sharded"
    every = { steps = 1e3, epochs = 2, episodes = 3, seconds = "10m", overhead = 0.01 }
    keep = { last = 2, best = 1, metric = "reward", prefer = "Highest", every_steps = 5000 }
    name = "s{step:06}"
    mode = "overlap"
    priority = -1
    models = ["actor"]
    options = { max_shard_size = "2GiB", level = 3 })");
  const Stream& stream = config.streams.at(0);
  EXPECT_EQ(stream.id, "recovery");
  EXPECT_THAT(stream.every, testing::FieldsAre(1000, 2, 3, 600.0, 0.01));
  EXPECT_THAT(stream.keep, testing::FieldsAre(2, 1, "reward", Prefer::highest, 5000));
  EXPECT_EQ(checkpoint_name(stream.name, {.step = 42}), "s000042");
  EXPECT_EQ(stream.mode, SaveMode::overlap);
  EXPECT_EQ(stream.priority, -1);
  EXPECT_THAT(stream.models, ElementsAre("actor"));
  EXPECT_EQ(stream.options, (std::map<std::string, Value>{{"max_shard_size", "2GiB"}, {"level", int64_t{3}}}));
}

TEST_F(ConfigTest, StreamsGoByPriorityAndThenAsWritten) {
  std::vector<std::string> ids;
  const Config config =
      load("[checkpoint.z]\nplugin='p'\n[checkpoint.a]\nplugin='p'\n[checkpoint.m]\nplugin='p'\npriority=-1");
  ids.reserve(config.streams.size());
  for (const Stream& stream : config.streams) ids.push_back(stream.id);
  EXPECT_THAT(ids, ElementsAre("m", "z", "a"));
}

TEST_F(ConfigTest, BadInputNamesTheLineAndTheRemedy) {
  const std::string stream = "[checkpoint.a]\nplugin = 'p'\n";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[run]\n\nsede = 1", "run.toml:3: unknown key 'run.sede'. Did you mean 'seed'?"},
      {"[checkpoints.a]\nplugin = 'p'", "run.toml:1: unknown key 'checkpoints'. Did you mean 'checkpoint'?"},
      {"[run]\nseed = 'one'", "run.toml:2: run.seed must be a whole number, not \"one\""},
      {"[run]\nseed = 1.5", "run.seed must be a whole number, not 1.5"},
      {"[run\n", "run.toml:1: not valid TOML"},
      {"[run]\ndir = 'runs/{trial}'", "run.toml:2: run.dir uses {trial}, so run.trial must be set"},
      {"[run]\ndir = 'runs/{usr}'", "Did you mean 'user'?"},
      {"[checkpoint]\nplugin = 'p'", "belongs in a named table"},
      {"[checkpoint.a]\nmode = 'sync'", "run.toml:1: checkpoint.a.plugin must be set"},
      {"[checkpoint.'../a']\nplugin = 'p'", "is no name for a stream"},
      {"[resume]\nbranch = true", "needs resume.from"},
      {stream + "every = 50", "run.toml:3: checkpoint.a.every must be a table such as { steps = 500 }, not 50"},
      {stream + "every = { step = 5 }", "Did you mean 'steps'?"},
      {stream + "every = { steps = -5 }", "must be at least 0, not -5"},
      {stream + "every = { overhead = 1 }", "must be a share below 1"},
      {stream + "keep = { last = 0 }", "must be at least 1, not 0"},
      {stream + "keep = { best = 1 }", "needs a `metric`"},
      {stream + "mode = 'asynk'", "Did you mean 'async'?"},
      {stream + "every = { steps = 5 }\nname = 'epoch{epoch}'",
       "run.toml:4: checkpoint.a.name would give two scheduled saves"}};
  for (const auto& [text, message] : cases) EXPECT_THAT([&] { load(text); }, Fails(Kind::usage, message)) << text;
}

TEST_F(ConfigTest, TheCallersOwnTablesAreLeftAlone) {
  for (const std::string name : {"ppo", "rnn", "result"}) {
    EXPECT_EQ(load("[" + name + "]\nseed = 2\n[run]\nseed = 4").seed, 4) << name;
  }
  EXPECT_THAT([&] { load("[rnn]\ndir = 'runs/a'"); }, Fails(Kind::usage, "Did you mean 'run'?"));
}

TEST_F(ConfigTest, OverridesTakeTomlValuesOrBareStrings) {
  const Config config = load("[checkpoint.a]\nplugin = 'p'\nevery = { steps = 5, epochs = 1 }\nkeep = { last = 2 }",
                             {"run.seed=7", "run.dir={user}/my runs", "checkpoint.a.every.steps=9",
                              "checkpoint.a.keep={ every_steps = 3 }", "run.trial=\"7\"", "run.experiment=2024-01-05"});
  EXPECT_EQ(config.seed, 7);
  EXPECT_EQ(config.dir, "{user}/my runs");
  EXPECT_EQ(config.trial, "7");
  EXPECT_EQ(config.experiment, "2024-01-05");
  EXPECT_THAT(config.streams[0].every, testing::FieldsAre(9, 1, 0, 0, 0));
  EXPECT_THAT(config.streams[0].keep, testing::FieldsAre(0, 0, "", Prefer::lowest, 3));
  EXPECT_EQ(load("", {"run.trial=007"}).trial, "007");
  EXPECT_EQ(load("", {"run.trial=1.50"}).trial, "1.50");
  EXPECT_THAT([&] { load("", {"run.sed=1"}); }, Fails(Kind::usage, "--set run.sed=1: unknown key", "'seed'"));
  EXPECT_THAT([&] { load("", {"run.seed"}); }, Fails(Kind::usage, "KEY=VALUE"));
}

TEST_F(ConfigTest, TheStagingLimitAndOnErrorAreReadAsPeopleTypeThem) {
  const auto read = [&](const std::string& key) {
    return load("[checkpoint.a]\nplugin = 'ddp_full'\n", {"checkpoint.a." + key}).streams[0];
  };
  EXPECT_EQ(read("staging_limit=2 GB").staging_limit, 2'000'000'000);
  EXPECT_EQ(read("staging_limit=1e6").staging_limit, 1'000'000);
  EXPECT_EQ(read("on_error=continue").on_error, OnError::go_on);
  EXPECT_THAT([&] { read("staging_limit=lots"); }, Fails(Kind::usage, "staging_limit", "must be a size"));
  EXPECT_THAT([&] { read("on_error=ignore"); }, Fails(Kind::usage, "on_error", "continue"));
}

TEST_F(ConfigTest, ANumberThatIsTooLargeIsToldTheLargestThatWorks) {
  const std::string stream = "[checkpoint.a]\nplugin = 'p'\n";
  const std::string whole = "4611686018427387904";
  const std::vector<std::array<std::string, 3>> cases{{"run.seed", "1e30", whole},
                                                      {"checkpoint.a.every.steps", "99999999999999999999", whole},
                                                      {"checkpoint.a.priority", "1e30", "1000000"},
                                                      {"checkpoint.a.staging_limit", "1e30", whole},
                                                      {"checkpoint.a.staging_limit", "1e9 TB", whole},
                                                      {"checkpoint.a.every.seconds", "1e30", "1000000000"},
                                                      {"checkpoint.a.every.seconds", "1e30 days", "1000000000"}};
  for (const auto& [key, huge, largest] : cases) {
    const auto set_to = [&, &key = key](const std::string& value) { load(stream, {join({key, value}, "=")}); };
    EXPECT_THAT(usage_error_of([&, &huge = huge] { set_to(huge); }), testing::HasSubstr(" to " + largest)) << key;
    EXPECT_NO_THROW(set_to(largest)) << key;
  }
}

TEST_F(ConfigTest, AKeyNestedPastTheLimitIsRefusedWhereverItIs) {
  const auto dotted = [](size_t dots) { return join(std::vector<std::string>(dots + 1, "a"), "."); };
  const std::string key = dotted(200'000);
  std::string tables;
  for (int i = 0; i < 200; ++i) tables += dotted(60) + " = { ";
  for (const std::string& line :
       {key + " = 1", "[" + key + "]", "[[" + key + "]]", "x = { " + key + " = 1 }", "x = [{ " + key + " = 1 }]",
        tables, R"(x = { y = """\"""", z = '\', )" + key + " = 1 }"}) {
    EXPECT_THAT([&] { load("# it's line 1\n" + line); },
                Fails(Kind::usage, "run.toml:2", "deeper than the limit of 64"));
  }
  for (const std::string& assignment : {key + "=1", key + "=text", "x={ " + key + " = 1 }"}) {
    EXPECT_THAT(usage_error_of([&] { load("", {assignment}); }),
                testing::AllOf(testing::HasSubstr("deeper than the limit of 64"), testing::SizeIs(testing::Lt(400))));
  }
  EXPECT_EQ(load(dotted(64) + " = 1\nrun.seed = 2").seed, 2);
}

TEST_F(ConfigTest, DotsInTextCommentsAndNumbersAreNoNesting) {
  const std::string dots(1000, '.');
  const std::string triple(3, '\'');
  const std::string numbers = join(std::vector<std::string>(1000, "0.5"));
  const std::string text = "# " + dots + "\nx = [" + numbers + "]\n'" + dots + "' = " + triple + "\n'" + dots + triple +
                           "\n" + R"(run.trial = "\")" + dots + "\"\n";
  const Config config = load(text, {"run.experiment=" + dots});
  EXPECT_EQ(config.trial, "\"" + dots);
  EXPECT_EQ(config.experiment, dots);
}

TEST_F(ConfigTest, OnlyAPlaceMayBeAUrlAndOnlyAWellFormedOne) {
  for (const std::string key : {"run.dir", "resume.from", "plugins.dirs"}) {
    for (const char* url : {"=GS://bucket", "=s3:/bucket/run", "=s3:///run", "=s3://a/../b", "=cache::s3://bucket"}) {
      EXPECT_THAT([&] { load("", {key + url}); }, Fails(Kind::usage, key + " is a URL", "put ./ in front")) << url;
    }
  }
  EXPECT_THAT([&] { load("", {"plugins.dirs=s3://bucket"}); }, Fails(Kind::usage, "mounted filesystem"));
  EXPECT_THAT([] { Config::load("s3://b/run.toml"); }, Fails(Kind::usage, "s3://b/run.toml is a URL"));
  EXPECT_EQ(run_folder_of(checked({.dir = "{experiment}//a/./b/", .experiment = "s3://b"})).string(), "s3://b/a/b");
  EXPECT_EQ(run_folder_of(load("", {"run.dir=s3://b/{trial}@2", "run.trial=a"})).string(), "s3://b/a@2");
  EXPECT_THAT([] { PlainJob({.dir = "gs://b/a"}); }, Fails(Kind::usage, "run.dir: gs://b/a", "no storage plugin"));
  EXPECT_THAT([] { PlainJob(Config{}).engine.load_weights("gs://b/a", ""); }, Fails(Kind::usage, "no storage plugin"));
  for (const std::string dir : {"./s3://bucket", "runs/12:00/a", "runs/s3://a", "12:/a", "lr:3/a"}) {
    EXPECT_EQ(run_folder_of(load("", {"run.dir=" + dir})), dir);
  }
}

TEST_F(ConfigTest, TheRunFolderTakesUserExperimentAndTrial) {
  const ScopedVariable user("USER", "tester");
  EXPECT_EQ(run_folder_of(load("[run]\ndir = 'r/{user}/{experiment}/{trial}'\nexperiment = 'e'\ntrial = 't'")),
            "r/tester/e/t");
}

TEST(NameTemplate, MustTellScheduledSavesApart) {
  const std::vector<std::tuple<std::string, Every, bool>> cases{
      {"step-{step}", {.steps = 1, .epochs = 1, .episodes = 1, .seconds = 1}, true},
      {"epoch{epoch}-step{step}", {.steps = 1}, true},
      {"{epoch}-{epoch_step}", {.seconds = 1}, true},
      {"episode_{episode}", {.episodes = 5}, true},
      {"{epoch}-{episode}", {.epochs = 1, .episodes = 1}, true},
      {"final", {}, true},
      {"final", {.epochs = 1}, false},
      {"episode_{episode}", {.episodes = 5, .seconds = 60}, false},
      {"episode_{episode}", {.epochs = 1, .episodes = 5}, false},
      {"epoch{epoch}", {.overhead = 0.01}, false},
      {"{epoch_step}", {.steps = 1}, false},
      {"{epoch}{epoch_step}", {.steps = 1}, false},
      {"a/{step}", {}, false},
      {".{step}", {}, false},
      {"latest", {}, false},
      {"{step", {}, false},
      {std::string(141, 'x') + "{step}", {}, true},
      {std::string(142, 'x') + "{step}", {}, false},
      {"{step:x}", {}, false}};
  for (const auto& [pattern, every, sound] : cases) {
    const auto check = [&] { check_name_template(pattern, every); };
    EXPECT_EQ(testing::Value(check, Fails(Kind::usage, "")), !sound) << pattern;
  }
}

TEST(Quantities, SizesAreDecimalUnlessTheySayOtherwise) {
  EXPECT_EQ(parse_size("500MB"), 500'000'000);
  EXPECT_EQ(parse_size("2GiB"), int64_t{2} << 30);
  EXPECT_EQ(parse_size("1.5 gb"), 1'500'000'000);
  EXPECT_EQ(parse_size("4096"), 4096);
  for (const char* bad : {"", "MB", "-1", "5 parsecs", "1e30", "nan"}) EXPECT_EQ(parse_size(bad), std::nullopt) << bad;
}

}  // namespace
}  // namespace cairn::test
