// The conformance suite behind `cairn plugins check`.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "cairn/config.h"
#include "store/store.h"

namespace cairn {

/// `failure` is empty for a check that has passed.
using ReportCheck = std::function<void(const std::string& check, const std::string& failure)>;

/// Runs each check in a child process, so that a crash or a hang is only a failure. Gives how many it
/// ran. The plugin saves with `options`, and a usage error is thrown if it refuses them. The calling process must have
/// no other threads.
int check_conformance(const Path& library, const std::map<std::string, Value>& options, const ReportCheck& report);

/// The same for a storage plugin. It writes only in a new folder below `url`, and deletes that again.
int check_storage_conformance(const Path& library, const Path& url, const ReportCheck& report);

}  // namespace cairn
