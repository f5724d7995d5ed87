#pragma once

#include <map>
#include <string>

#include "job.h"

namespace cairn::trainer {

/// The trainer's own keys that every rank must have alike, for Config::must_agree. Files count by their contents,
/// since hosts may keep their copies in different places. Threads and logging may differ.
std::map<std::string, Value> agreed_settings(const Job& job);

}  // namespace cairn::trainer
