// Finding plugins and loading them.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "cairn/plugin.h"
#include "store/store.h"

namespace cairn {

/// libcairn_NAME.so.
std::string plugin_file_name(const std::string& name);

/// A loaded plugin whose table has been checked.
class Library {
 public:
  /// Throws a usage error that says why, if the file is no plugin for this host.
  explicit Library(const Path& file);

  const Path& file() const { return file_; }
  const cairn_plugin& table() const { return table_; }
  std::string name() const { return table_.name; }
  bool readable() const { return (table_.capabilities & (CAIRN_READABLE | CAIRN_RESUMABLE)) != 0; }
  bool resumable() const { return (table_.capabilities & CAIRN_RESUMABLE) != 0; }
  const std::vector<cairn_option>& options() const { return options_; }

 private:
  void check_table() const;

  Path file_;
  std::shared_ptr<void> handle_;
  cairn_plugin table_{};
  std::vector<cairn_option> options_;
};

/// The plugins in `dirs`, then in CAIRN_PLUGIN_PATH, then in the folder installed with this library.
/// Each is loaded when first asked for. Thread-safe.
class PluginPath {
 public:
  explicit PluginPath(const std::vector<Path>& dirs = {});

  /// The names of all plugins that could be loaded, in the order of the search.
  std::vector<std::string> names() const;
  /// Throws a usage error that lists the folders searched, if there is none of that name.
  std::shared_ptr<const Library> load(const std::string& name);
  bool is_loaded(const std::string& name) const;

 private:
  std::vector<Path> dirs_;
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<const Library>> loaded_;
};

}  // namespace cairn
