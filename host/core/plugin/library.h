// Finding plugins and loading them.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cairn/storage.h"
#include "plugin/shared_object.h"
#include "store/store.h"

namespace cairn {

/// libcairn_NAME.so.
std::string plugin_file_name(const std::string& name);

/// A loaded format plugin whose table has been checked.
class Library {
 public:
  /// Throws a usage error that says why, if the file is no plugin for this host.
  explicit Library(const Path& file, std::vector<Path> plugin_dirs = {});

  const Path& file() const { return object_.file(); }
  /// The folders that the search for it began with.
  const std::vector<Path>& plugin_dirs() const { return plugin_dirs_; }
  const cairn_plugin& table() const { return table_; }
  std::string name() const { return table_.name; }
  bool readable() const { return (table_.capabilities & (CAIRN_READABLE | CAIRN_RESUMABLE)) != 0; }
  bool writable() const { return table_.save != nullptr; }
  /// Throws a usage error for a plugin that only reads.
  void require_writable() const;
  bool resumable() const { return (table_.capabilities & CAIRN_RESUMABLE) != 0; }
  const std::vector<cairn_option>& options() const { return options_; }

 private:
  void check_table() const;

  SharedObject object_;
  std::vector<Path> plugin_dirs_;
  cairn_plugin table_{};
  std::vector<cairn_option> options_;
};

/// The same for a storage plugin.
class StorageLibrary {
 public:
  explicit StorageLibrary(const Path& file);

  const Path& file() const { return object_.file(); }
  const cairn_storage& table() const { return table_; }

 private:
  SharedObject object_;
  cairn_storage table_{};
};

/// The plugins in `dirs`, then in CAIRN_PLUGIN_PATH, then in the folder installed with this library.
/// Each is loaded when first asked for. Thread-safe.
class PluginPath {
 public:
  explicit PluginPath(const std::vector<Path>& dirs = {});

  /// The names of all plugins of either kind, in the order of the search.
  std::vector<std::string> names() const;
  /// Throws a usage error that lists the folders searched, if there is none of that name.
  std::shared_ptr<const Library> load(const std::string& name);
  bool is_loaded(const std::string& name) const;
  /// Whether the plugin of this name loads, and is a storage plugin.
  bool is_storage(const std::string& name) const;
  /// Null if there is no plugin of that name.
  std::shared_ptr<const StorageLibrary> load_storage(const std::string& scheme) const;
  /// Two sentences for a message about a plugin that is missing: how to add a folder, and which were searched.
  std::string how_to_find(const std::string& name) const;

 private:
  std::optional<Path> file_of(const std::string& name) const;

  std::vector<Path> given_dirs_;
  std::vector<Path> dirs_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Library>> loaded_;
};

}  // namespace cairn
