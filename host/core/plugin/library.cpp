#include "plugin/library.h"

#include <algorithm>
#include <cstddef>

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "plugin/boundary.h"

namespace cairn {
namespace {

constexpr std::string_view kPrefix = "libcairn_";
constexpr std::string_view kSuffix = ".so";
constexpr size_t kLongestPluginName = 200;

void require_file_name(const Path& file, const std::string& wanted, const std::string& found) {
  if (found == wanted) return;
  fail(Kind::usage, "{} holds the plugin '{}'. Rename the file to {}.", file.string(), found, plugin_file_name(found));
}

}  // namespace

std::string plugin_file_name(const std::string& name) { return std::string(kPrefix) + name + std::string(kSuffix); }

Library::Library(const Path& file, std::vector<Path> plugin_dirs)
    : object_(file), plugin_dirs_(std::move(plugin_dirs)) {
  const auto& table = object_.table_from<cairn_plugin>(kFormatEntry);
  object_.require_abi("plugin", table.abi_major, table.abi_minor, CAIRN_ABI_MAJOR, CAIRN_ABI_MINOR);
  table_ = copy_sized_struct(&table);
  for (uint32_t i = 0; table_.options != nullptr && i < table_.option_count; ++i) {
    cairn_option& option =
        options_.emplace_back(table_.options[i] != nullptr ? copy_sized_struct(table_.options[i]) : cairn_option{});
    if (option.type > CAIRN_OPTION_SIZE) option.type = CAIRN_OPTION_TEXT;
  }
  check_table();
}

void Library::check_table() const {
  object_.require(table_.name != nullptr, "`name`, or `size` is not set");
  object_.require(table_.create != nullptr && table_.destroy != nullptr, "`create` or `destroy`");
  const bool only_reads = readable() && !resumable() && table_.plan == nullptr && table_.save == nullptr;
  object_.require(only_reads || (table_.plan != nullptr && table_.save != nullptr), "`plan` or `save`");
  object_.require(!readable() || (table_.open != nullptr && table_.read != nullptr && table_.close != nullptr),
                  "`open`, `read` or `close`, though it claims to be readable");
  object_.require(options_.size() == table_.option_count, "`options`");
  for (const cairn_option& option : options_) {
    object_.require(option.name != nullptr && option.default_value != nullptr, "an option's name or default");
  }
}

void Library::require_writable() const {
  if (writable()) return;
  fail(Kind::usage,
       "the plugin {} only reads. Write with hf_export, ddp_full or zero_sharded, or another that `cairn plugins` "
       "lists.",
       name());
}

StorageLibrary::StorageLibrary(const Path& file) : object_(file) {
  const auto& table = object_.table_from<cairn_storage>(kStorageEntry);
  object_.require_abi("storage", table.abi_major, table.abi_minor, CAIRN_STORAGE_ABI_MAJOR, CAIRN_STORAGE_ABI_MINOR);
  table_ = copy_sized_struct(&table);
  object_.require(table_.scheme != nullptr, "`scheme`, or `size` is not set");
  object_.require(table_.connect != nullptr && table_.disconnect != nullptr, "`connect` or `disconnect`");
  object_.require(table_.read != nullptr && table_.list != nullptr, "`read` or `list`");
  object_.require(table_.put != nullptr && table_.remove != nullptr, "`put` or `remove`");
  object_.require(table_.open_upload != nullptr && table_.append != nullptr && table_.finish_upload != nullptr &&
                      table_.close_upload != nullptr,
                  "`open_upload`, `append`, `finish_upload` or `close_upload`");
}

PluginPath::PluginPath(const std::vector<Path>& dirs) : given_dirs_(dirs) {
  for (const Path& dir : dirs) dirs_.push_back(normal_path(dir));
  for (const Path& dir : folders_in("CAIRN_PLUGIN_PATH")) dirs_.push_back(normal_path(dir));
  dirs_.push_back(normal_path(folder_of_the_core() / CAIRN_PLUGIN_SUBDIR));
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
  const std::optional<Path> file = file_of(name);
  if (!file) {
    std::vector<std::string> formats = names();
    std::erase_if(formats, [&](const std::string& other) { return is_storage(other); });
    fail(Kind::usage, "there is no plugin '{}'. {} {}", name, suggestion(name, formats), how_to_find(name));
  }
  auto library = std::make_shared<const Library>(*file, given_dirs_);
  require_file_name(*file, name, library->name());
  return loaded_[name] = std::move(library);
}

bool PluginPath::is_storage(const std::string& name) const {
  const std::optional<Path> file = file_of(name);
  try {
    return file && SharedObject(*file).exports(kStorageEntry);
  } catch (const Error&) {
    return false;
  }
}

std::shared_ptr<const StorageLibrary> PluginPath::load_storage(const std::string& scheme) const {
  const std::optional<Path> file = file_of(scheme);
  if (!file) return nullptr;
  auto library = std::make_shared<const StorageLibrary>(*file);
  require_file_name(*file, scheme, library->table().scheme);
  return library;
}

std::optional<Path> PluginPath::file_of(const std::string& name) const {
  for (const Path& dir : dirs_) {
    if (Path file = dir / plugin_file_name(name); exists(Store::local(), file)) return file;
  }
  return std::nullopt;
}

std::string PluginPath::how_to_find(const std::string& name) const {
  std::vector<std::string> searched;
  searched.reserve(dirs_.size());
  for (const Path& dir : dirs_) {
    searched.push_back(dir.string() + (is_folder(Store::local(), dir) ? "" : " (no such folder)"));
  }
  return fmt::format(
      "For one of your own, training needs its folder in plugins.dirs, and other commands need --plugin-dir FOLDER or "
      "--config with the run's TOML file. CAIRN_PLUGIN_PATH serves both. Searched for {} in: {}",
      plugin_file_name(name), join(searched));
}

}  // namespace cairn
