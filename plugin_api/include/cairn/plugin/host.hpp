#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "cairn/extensions.h"
#include "cairn/plugin/error.hpp"
#include "cairn/plugin/files.hpp"

namespace cairn::plugin {

/// The host's log and threads. Copy it freely: it is valid for as long as the process lives.
class Host {
 public:
  explicit Host(const cairn_host& host) : host_(&host) {}

  void debug(const std::string& text) const { host_->log(CAIRN_LOG_DEBUG, text.c_str()); }
  void info(const std::string& text) const { host_->log(CAIRN_LOG_INFO, text.c_str()); }
  void warn(const std::string& text) const { host_->log(CAIRN_LOG_WARNING, text.c_str()); }

  /// How many tasks parallel_for runs at once.
  uint32_t threads() const { return std::max<uint32_t>(host_->threads, 1); }

  /// Runs task(i) for each i below `count`. Once none is running, throws the first failure as an Error.
  template <typename Task>
  void parallel_for(uint64_t count, Task task) const {
    const auto run = [](void* user, uint64_t index, cairn_message* message) noexcept {
      return detail::guard(message, [&] { (*static_cast<const Task*>(user))(index); });
    };
    detail::call(host_->parallel_for, count, +run, &task);
  }

  /// Calls visit(Source) with a folder that one of the plugin's options names.
  template <typename Visit>
  void with_folder(const std::string& path, Visit visit) const {
    const auto* folders = extension<cairn_folders>(CAIRN_EXTENSION_FOLDERS);
    if (folders == nullptr)
      throw Error(CAIRN_INVALID, "this Cairn cannot read " + path + " for a plugin; use a newer one");
    const auto run = [](void* user, const cairn_source* folder, cairn_message* message) noexcept {
      return detail::guard(message, [&] { (*static_cast<Visit*>(user))(Source(*folder)); });
    };
    detail::call(folders->with_folder, path.c_str(), +run, &visit);
  }

  /// Null if this host does not know `id`.
  template <typename Table>
  const Table* extension(const char* id) const {
    return static_cast<const Table*>(host_->extension(id));
  }

 private:
  const cairn_host* host_;
};

}  // namespace cairn::plugin
