// Parses the command line. CLI11 is slow to compile, so the commands themselves do not see it.
#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <memory>

#include "base/log.h"
#include "cairn/error.h"
#include "commands.h"

namespace cairn::cli {
namespace {

constexpr int kExitFailed = 1;
constexpr int kExitUsage = 2;

class Program {
 public:
  Program() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", "cairn " CAIRN_VERSION);
    add_train();
  }

  int run(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kExitUsage;
    }
    return chosen_();
  }

 private:
  template <typename Arguments>
  struct Command {
    CLI::App* options;
    Arguments* arguments;
  };

  template <typename Arguments>
  Command<Arguments> add(CLI::App& parent, const std::string& name, int (*command)(const Arguments&),
                         const std::string& summary, const std::string& example) {
    const auto arguments = std::make_shared<Arguments>();
    CLI::App* options = parent.add_subcommand(name, summary)->footer("Example: " + example);
    options->callback([=, this] { chosen_ = [=] { return command(*arguments); }; });
    return {options, arguments.get()};
  }

  void add_train() {
    auto [options, arguments] = add(app_, "train", train, "Train a model, resuming from its newest checkpoint",
                                    "cairn train run.toml --nproc 2 --set train.steps=500");
    options->add_option("CONFIG", arguments->config, "The run's TOML file")->required();
    options->add_option("--nproc", arguments->nproc, "Start this many ranks on this machine")
        ->check(CLI::Range(1, 1024));
    options->add_option("--set", arguments->overrides, "Override a config key")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
    options->add_option("--stop-after", arguments->stop_after, "Stop after this step, with a checkpoint to resume from")
        ->type_name("STEP")
        ->check(CLI::NonNegativeNumber);
  }

  CLI::App app_{"Cairn: checkpointing for LibTorch training", "cairn"};
  std::function<int()> chosen_;
};

}  // namespace
}  // namespace cairn::cli

int main(int argc, char** argv) {
  using namespace cairn;
  try {
    return cli::Program().run(argc, argv);
  } catch (const Error& error) {
    log::error("{}", error.what());
    return error.kind() == Error::Kind::usage ? cli::kExitUsage : cli::kExitFailed;
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    return cli::kExitFailed;
  }
}
