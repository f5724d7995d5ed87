#include "plugin/library.h"

#define BOOST_DLL_USE_STD_FS
#include <algorithm>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <cstddef>

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "plugin/boundary.h"

namespace cairn {
namespace {

constexpr const char* kEntry = "cairn_plugin_entry";
constexpr std::string_view kPrefix = "libcairn_";
constexpr std::string_view kSuffix = ".so";
constexpr size_t kLongestPluginName = 200;

std::shared_ptr<boost::dll::shared_library> open_library(const Path& file) {
  namespace mode = boost::dll::load_mode;
  try {
    return std::make_shared<boost::dll::shared_library>(file, mode::rtld_now | mode::rtld_local);
  } catch (const std::exception& error) {
    fail(Kind::usage, "cannot load {} as a plugin: {}", file.string(), error.what());
  }
}

}  // namespace

std::string plugin_file_name(const std::string& name) { return std::string(kPrefix) + name + std::string(kSuffix); }

Library::Library(const Path& file) : file_(normal_path(file)) {
  const auto library = open_library(file_);
  handle_ = library;
  if (!library->has(kEntry)) {
    fail(Kind::usage, "{} is a library but no Cairn plugin: it does not export {}", file_.string(), kEntry);
  }
  const cairn_plugin* table = library->get<const cairn_plugin*()>(kEntry)();
  if (table == nullptr) fail(Kind::usage, "{} is a broken plugin: {} gave no table", file_.string(), kEntry);
  if (table->abi_major != CAIRN_ABI_MAJOR) {
    fail(Kind::usage,
         "{} was built for plugin ABI {}.{}, but this Cairn has ABI {}.{}. Rebuild it against this Cairn's plugin_api.",
         file_.string(), table->abi_major, table->abi_minor, CAIRN_ABI_MAJOR, CAIRN_ABI_MINOR);
  }
  table_ = copy_sized_struct(table);
  for (uint32_t i = 0; table_.options != nullptr && i < table_.option_count; ++i) {
    cairn_option& option =
        options_.emplace_back(table_.options[i] != nullptr ? copy_sized_struct(table_.options[i]) : cairn_option{});
    if (option.type > CAIRN_OPTION_SIZE) option.type = CAIRN_OPTION_TEXT;
  }
  check_table();
}

void Library::check_table() const {
  const auto require = [&](bool present, std::string_view what) {
    if (!present) fail(Kind::usage, "{} is a broken plugin: its table lacks {}", file_.string(), what);
  };
  require(table_.name != nullptr, "`name`, or `size` is not set");
  require(table_.create != nullptr && table_.destroy != nullptr, "`create` or `destroy`");
  require(table_.plan != nullptr && table_.save != nullptr, "`plan` or `save`");
  require(!readable() || (table_.open != nullptr && table_.read != nullptr && table_.close != nullptr),
          "`open`, `read` or `close`, though it claims to be readable");
  require(options_.size() == table_.option_count, "`options`");
  for (const cairn_option& option : options_) {
    require(option.name != nullptr && option.default_value != nullptr, "an option's name or default");
  }
}

PluginPath::PluginPath(const std::vector<Path>& dirs) {
  for (const Path& dir : dirs) dirs_.push_back(normal_path(dir));
  for (const Path& dir : folders_in("CAIRN_PLUGIN_PATH")) dirs_.push_back(normal_path(dir));
  dirs_.push_back(normal_path(boost::dll::this_line_location().parent_path() / CAIRN_PLUGIN_SUBDIR));
}

std::vector<std::string> PluginPath::names() const {
  std::vector<std::string> names;
  for (const Path& dir : dirs_) {
    if (!is_folder(Store::local(), dir)) continue;
    for (const std::string& file : Store::local().list(dir)) {
      if (!file.starts_with(kPrefix) || !file.ends_with(kSuffix)) continue;
      const std::string name = file.substr(kPrefix.size(), file.size() - kPrefix.size() - kSuffix.size());
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

bool PluginPath::is_loaded(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return loaded_.contains(name);
}

std::shared_ptr<const Library> PluginPath::load(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (loaded_.contains(name)) return loaded_[name];
  // The name may come from a manifest, which must not be able to point at code.
  if (name.find('/') != std::string::npos || name.size() > kLongestPluginName || printable(name) != name) {
    fail(Kind::usage, "'{}' is no plugin name. Put the library's folder in plugins.dirs, and give NAME for {}.",
         printable(name.substr(0, kLongestPluginName)), plugin_file_name("NAME"));
  }
  std::vector<std::string> searched;
  for (const Path& dir : dirs_) {
    const Path file = dir / plugin_file_name(name);
    searched.push_back(dir.string() + (is_folder(Store::local(), dir) ? "" : " (no such folder)"));
    if (!exists(Store::local(), file)) continue;
    auto library = std::make_shared<const Library>(file);
    if (library->name() != name) {
      fail(Kind::usage, "{} holds the plugin '{}'. Rename the file to {}.", file.string(), library->name(),
           plugin_file_name(library->name()));
    }
    return loaded_[name] = std::move(library);
  }
  fail(Kind::usage,
       "there is no plugin '{}'. {} For one of your own, training needs its folder in plugins.dirs, and other commands "
       "need --plugin-dir FOLDER or --config with the run's TOML file. CAIRN_PLUGIN_PATH serves both. Searched for {} "
       "in: {}",
       name, suggestion(name, names()), plugin_file_name(name), join(searched));
}

}  // namespace cairn
