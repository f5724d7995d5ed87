#pragma once

#include <memory>

#include "base/path.h"

namespace cairn {

inline constexpr const char* kFormatEntry = "cairn_plugin_entry";
inline constexpr const char* kStorageEntry = "cairn_storage_entry";

/// A plugin's file, loaded.
class SharedObject {
 public:
  /// Throws a usage error if it cannot be loaded.
  explicit SharedObject(const Path& file);

  const Path& file() const { return file_; }
  bool exports(const char* entry) const;
  /// Calls the entry function. Throws a usage error if there is none, or if it gives no table.
  template <typename Table>
  const Table& table_from(const char* entry) const;

  /// Throws a usage error unless the major versions are the same. `abi` is "plugin" or "storage".
  void require_abi(const char* abi, int major, int minor, int host_major, int host_minor) const;
  /// Throws a usage error that says what the table lacks.
  void require(bool is_present, std::string_view what) const;

 private:
  struct Handle;

  Path file_;
  std::shared_ptr<Handle> handle_;
};

/// The folder of the library that this function is in.
Path folder_of_the_core();

}  // namespace cairn
