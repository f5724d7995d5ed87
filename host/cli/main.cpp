// Parses the command line. CLI11 is slow to compile, so the commands themselves do not see it.
#include <CLI/CLI.hpp>
#include <exception>
#include <functional>
#include <iostream>
#include <memory>

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/user_path.h"
#include "commands/commands.h"
#include "config/table.h"
#include "exit_status.h"
#include "terminal/terminal_log.h"

namespace cairn::cli {
namespace {

constexpr const char* kCheckpointHelp =
    "A checkpoint, a stream for its newest, or a file; may be a URL, and end in #PART";

/// One command's part of the parser, and where its values go.
template <typename Arguments>
struct Command {
  CLI::App& parser;
  Arguments& arguments;

  /// A required path, or by default a URL too. A leading ~ is expanded here, because a shell does not expand it inside
  /// quotes.
  void path(const std::string& name, std::filesystem::path& value, const std::string& help,
            std::filesystem::path (*parse)(const std::string&) = place_path) const {
    const auto assign = [&value, parse](const std::string& text) { value = parse(text); };
    parser.add_option_function<std::string>(name, assign, help)->required()->option_text(" ");
  }

  void assignments(const std::string& name, std::vector<std::string>& values, const std::string& help) const {
    parser.add_option(name, values, help + "; may be repeated")->option_text("KEY=VALUE")->allow_extra_args(false);
  }

  void plugin_folders() const {
    parser.add_option("--plugin-dir", arguments.plugin_folders.dirs, "Look for plugins here first; may be repeated")
        ->option_text("DIR")
        ->allow_extra_args(false);
    parser.add_option("--config", arguments.plugin_folders.config, "Look in the plugins.dirs of this run's TOML file")
        ->option_text("FILE");
  }
};

class Program {
 public:
  Program() {
    app_.require_subcommand(0, 1);
    app_.set_version_flag("--version", "cairn " CAIRN_VERSION);
    add_training();
    add_viewers();
    add_converters();
    add_plugins();
    app_.footer("Example: cairn init > run.toml");
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-') require_known_command(argv[1]);
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kExitUsage;
    }
    if (chosen_) return chosen_();
    std::cerr << app_.help();
    return kExitUsage;
  }

 private:
  void require_known_command(const std::string& word) const {
    std::vector<std::string> names;
    for (const CLI::App* command : app_.get_subcommands({})) names.push_back(command->get_name());
    if (std::ranges::count(names, word) == 0)
      fail(Kind::usage, "'{}' is no command. {}", word, suggestion(word, names));
  }

  template <typename Arguments>
  Command<Arguments> add(CLI::App& parent, const std::string& name, int (*command)(const Arguments&),
                         const std::string& summary, const std::string& example) {
    const auto arguments = std::make_shared<Arguments>();
    CLI::App* parser = parent.add_subcommand(name, summary)->footer("Example: " + example);
    // A subcommand's callback runs before its parent's.
    parser->callback([=, this] {
      if (!chosen_) chosen_ = [=] { return command(*arguments); };
    });
    return {*parser, *arguments};
  }

  void add_training() {
    add(app_, "init", init, "Print a commented config to start from", "cairn init > run.toml");

    const auto it = add(app_, "train", train,
                        kBuiltWithTorch ? "Train a model, resuming from its newest checkpoint"
                                        : "Not in this build; in Python, use cairn.Checkpointer",
                        "cairn train run.toml --nproc 2 --set train.steps=10");
    it.path("CONFIG", it.arguments.config, "The run's TOML file", local_path);
    it.parser.add_option("--nproc", it.arguments.nproc, "Start this many ranks on this machine")
        ->check(CLI::Range(1, 1024))
        ->option_text("N");
    it.assignments("--set", it.arguments.overrides, "Override a config key");
    it.parser.add_option("--stop-after", it.arguments.stop_after, "Stop after this step, with a checkpoint")
        ->check(CLI::Range(int64_t{0}, Table::kAnyInteger))
        ->option_text("STEP");
    it.parser.add_flag("--dry-run", it.arguments.dry_run, "Only check, and show what the run would do");
  }

  void add_viewers() {
    const auto listing = add(app_, "ls", ls, "List checkpoints, oldest first", "cairn ls runs/first");
    listing.path("DIR", listing.arguments.folder, "A run folder or a stream's, or its URL, or a local.dir");
    listing.plugin_folders();
    listing.parser.add_flag("--json", listing.arguments.json, "Print JSON");

    const auto inspecting = add(app_, "inspect", inspect, "Show a checkpoint's counters, tensors and files",
                                "cairn inspect runs/first/recovery");
    inspecting.path("CHECKPOINT", inspecting.arguments.checkpoint, kCheckpointHelp);
    inspecting.parser.add_flag("--json", inspecting.arguments.json, "Print JSON");
    inspecting.plugin_folders();

    const auto verifying =
        add(app_, "verify", verify, "Check every byte of a checkpoint", "cairn verify runs/first/recovery");
    verifying.path("CHECKPOINT", verifying.arguments.checkpoint, kCheckpointHelp);
    verifying.plugin_folders();
    verifying.parser
        .add_option("--accept", verifying.arguments.accepted,
                    "First record an edited side file as it is now; may be repeated")
        ->option_text("FILE")
        ->allow_extra_args(false);

    const auto comparing = add(app_, "diff", diff, "Compare tensors by name, whatever the layout",
                               "cairn diff runs/first/recovery runs/first/export --weights");
    comparing.path("A", comparing.arguments.first, kCheckpointHelp);
    comparing.path("B", comparing.arguments.second, kCheckpointHelp);
    comparing.parser.add_flag("--weights", comparing.arguments.weights, "Compare only weights and buffers");
    comparing.plugin_folders();
  }

  template <typename Arguments>
  static void add_source_and_destination(const Command<Arguments>& it, const std::string& source) {
    it.path(source, it.arguments.source, kCheckpointHelp);
    it.path("DST", it.arguments.destination, "The folder or URL to create");
    it.parser.add_flag("--overwrite", it.arguments.overwrite, "Replace a checkpoint that is there");
    it.plugin_folders();
    it.parser.add_flag("--follow-links", it.arguments.follow_links, "Also take side files that are links to elsewhere");
  }

  void add_converters() {
    const auto it = add(app_, "convert", convert, "Merge, redistribute or export a checkpoint",
                        "cairn convert runs/first/recovery merged --plugin ddp_full");
    add_source_and_destination(it, "SRC");
    it.parser.add_option("--plugin", it.arguments.plugin, "The plugin to write with; required")
        ->required()
        ->option_text("NAME");
    it.parser.add_option("--world-size", it.arguments.world_size, "Write as this many ranks would")
        ->check(CLI::Range(1, 65536))
        ->option_text("N");
    it.assignments("--option", it.arguments.options, "Set a plugin option");

    add_source_and_destination(add(app_, "unpack", unpack, "Turn an export into a folder for transformers",
                                   "cairn unpack runs/first/export model"),
                               "EXPORT");
  }

  void add_plugins() {
    CLI::App& plugins = add(app_, "plugins", list_plugins, "List plugins, or check one", "cairn plugins").parser;
    plugins.require_subcommand(0, 1);
    add(plugins, "list", list_plugins, "Show each plugin and its options", "cairn plugins list").plugin_folders();
    const auto it = add(plugins, "check", check_plugin, "Run the conformance suite on a plugin",
                        "cairn plugins check my_plugins/libcairn_template.so");
    it.path("LIBRARY", it.arguments.library, "The plugin's file", local_path);
    it.parser.add_option("--url", it.arguments.url, "For a storage plugin: a place to write test objects")
        ->option_text("URL");
    it.assignments("--option", it.arguments.options, "Set a plugin option to save with");
  }

  CLI::App app_{"Cairn: checkpointing for PyTorch and LibTorch training", "cairn"};
  std::function<int()> chosen_;
};

}  // namespace
}  // namespace cairn::cli

int main(int argc, char** argv) {
  using namespace cairn;
  try {
    adapt_log_to_terminal();
    return cli::Program().run(argc, argv);
  } catch (const Error& error) {
    log::error("{}", error.what());
    return exit_status_of(error);
  } catch (const std::exception& error) {
    log::error("{}", error.what());
    return kExitFailed;
  }
}
