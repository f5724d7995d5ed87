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
constexpr const char* kCheckpointHelp = "A checkpoint, or a stream folder for its newest";

class Program {
 public:
  Program() {
    app_.require_subcommand(1);
    app_.set_version_flag("--version", "cairn " CAIRN_VERSION);
    add_train();
    add_viewers();
    add_converters();
    add_plugins();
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
    // A subcommand's callback runs before its parent's.
    options->callback([=, this] {
      if (!chosen_) chosen_ = [=] { return command(*arguments); };
    });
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

  void add_viewers() {
    auto listing = add(app_, "ls", ls, "List the checkpoints of a run or a stream, oldest first", "cairn ls runs/demo");
    listing.options->add_option("DIR", listing.arguments->folder, "A run folder or a stream's")->required();
    listing.options->add_flag("--json", listing.arguments->json, "Print JSON");

    auto inspecting = add(app_, "inspect", inspect, "Show a checkpoint's counters, topology, tensors and files",
                          "cairn inspect runs/demo/recovery/latest");
    inspecting.options->add_option("CHECKPOINT", inspecting.arguments->checkpoint, kCheckpointHelp)->required();
    inspecting.options->add_flag("--json", inspecting.arguments->json, "Print JSON");

    auto verifying =
        add(app_, "verify", verify, "Check every byte of a checkpoint", "cairn verify runs/demo/recovery/latest");
    verifying.options->add_option("CHECKPOINT", verifying.arguments->checkpoint, kCheckpointHelp)->required();

    auto comparing = add(app_, "diff", diff, "Compare tensors by name, whatever the layout; exits with 0 if equal",
                         "cairn diff runs/a/recovery/step-200 runs/b/recovery/step-200");
    comparing.options->add_option("A", comparing.arguments->first, kCheckpointHelp)->required();
    comparing.options->add_option("B", comparing.arguments->second, kCheckpointHelp)->required();
    comparing.options->add_flag("--weights", comparing.arguments->weights, "Compare only weights and buffers");
  }

  static void add_source_and_destination(CLI::App& options, UnpackArguments& arguments, const std::string& source) {
    options.add_option(source, arguments.source, kCheckpointHelp)->required();
    options.add_option("DST", arguments.destination, "The folder to create")->required();
    options.add_flag("--overwrite", arguments.overwrite, "Replace a checkpoint that is there");
  }

  void add_converters() {
    auto [options, arguments] =
        add(app_, "convert", convert, "Merge, redistribute or export a checkpoint",
            "cairn convert runs/demo/recovery/latest model --plugin hf_export --option dtype=bf16");
    add_source_and_destination(*options, *arguments, "SRC");
    options->add_option("--plugin", arguments->plugin, "The plugin to write with")->required()->type_name("NAME");
    options->add_option("--world-size", arguments->world_size, "Write as this many ranks would")
        ->check(CLI::Range(1, 65536));
    options->add_option("--option", arguments->options, "Set an option of the plugin")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);

    auto unpacking = add(app_, "unpack", unpack, "Turn an export into a plain folder that transformers loads",
                         "cairn unpack runs/demo/export/latest model");
    add_source_and_destination(*unpacking.options, *unpacking.arguments, "EXPORT");
  }

  void add_plugins() {
    CLI::App& plugins = *add(app_, "plugins", list_plugins, "List plugins, or check one", "cairn plugins").options;
    plugins.require_subcommand(0, 1);
    add(plugins, "list", list_plugins, "Show each plugin's version, capabilities and options", "cairn plugins list");
    auto checking = add(plugins, "check", check_plugin, "Run the conformance suite on a plugin",
                        "cairn plugins check my_plugins/libcairn_mine.so");
    checking.options->add_option("LIBRARY", checking.arguments->library, "The plugin's file")->required();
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
