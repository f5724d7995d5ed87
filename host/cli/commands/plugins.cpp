#include <fmt/format.h>

#include "base/fail.h"
#include "base/log.h"
#include "base/user_path.h"
#include "commands.h"
#include "conformance/suite.h"
#include "exit_status.h"
#include "output.h"
#include "plugin/boundary.h"
#include "plugin/options.h"
#include "plugin_flags.h"

namespace cairn::cli {
namespace {

std::string capabilities_of(const Library& library) {
  if (library.resumable()) return "resumable, readable";
  if (!library.writable()) return "read-only";
  return library.readable() ? "readable" : "write-only";
}

void print_storage(const StorageLibrary& library) {
  const cairn_storage& table = library.table();
  print_line(fmt::format("{0} {1} (storage for {0}:// URLs; ABI {2}.{3})", table.scheme, text_or_empty(table.version),
                         table.abi_major, table.abi_minor),
             Style::bold);
  print_line("  " + std::string(text_or_empty(table.description)));
  print_line("  " + library.file().string());
}

void print_plugin(const Library& library) {
  const cairn_plugin& table = library.table();
  print_line(fmt::format("{} {} ({}; ABI {}.{})", library.name(), text_or_empty(table.version),
                         capabilities_of(library), table.abi_major, table.abi_minor),
             Style::bold);
  print_line("  " + std::string(text_or_empty(table.description)));
  print_line("  " + library.file().string());
  std::vector<Row> rows;
  for (const cairn_option& option : library.options()) {
    rows.push_back({fmt::format("{} = {}", option.name, option.default_value),
                    fmt::format("{} ({})", text_or_empty(option.help), describe_type(option))});
  }
  print_table(rows, "    ");
}

}  // namespace

int list_plugins(const PluginsArguments& arguments) {
  PluginPath plugins = plugin_path(arguments.plugin_folders);
  for (const std::string& name : plugins.names()) {
    try {
      plugins.is_storage(name) ? print_storage(*plugins.load_storage(name)) : print_plugin(*plugins.load(name));
    } catch (const Error& error) {
      log::warning("{}", error.what());
    }
  }
  return 0;
}

int check_plugin(const CheckArguments& arguments) {
  if (!exists(Store::local(), arguments.library)) {
    fail(Kind::usage, "there is no file {}. `cairn plugins list` shows where plugins are.", arguments.library.string());
  }
  int failed = 0;
  const auto report = [&](const std::string& check, const std::string& failure) {
    failed += failure.empty() ? 0 : 1;
    print_line(failure.empty() ? "ok    " + check : "FAIL  " + check + ": " + failure,
               failure.empty() ? Style::plain : Style::red);
  };
  if (arguments.url && !arguments.options.empty())
    fail(Kind::usage, "a storage plugin has no options. Leave out --option.");
  const int checks = arguments.url
                         ? check_storage_conformance(arguments.library, place_path(*arguments.url), report)
                         : check_conformance(arguments.library, parse_plugin_options(arguments.options), report);
  print_line(failed == 0 ? fmt::format("conforms: all {} checks passed", checks)
                         : fmt::format("does not conform: {} of {} checks failed", failed, checks));
  return failed == 0 ? 0 : kExitFailed;
}

}  // namespace cairn::cli
