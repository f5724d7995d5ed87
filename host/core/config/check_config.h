#pragma once

#include <functional>
#include <string>

#include "cairn/config.h"

namespace cairn {

/// Checks what the keys mean together, fills in the default run folder, and puts the streams in the order
/// in which they save. Throws a usage error.
Config checked(Config config);

/// A template, as `run.dir` is.
std::string default_run_dir(const Config& config);

inline bool names_a_checkpoint(const Resume& resume) { return resume.from != "auto" && resume.from != "none"; }

/// A key for the start of a message: "run.toml:12: checkpoint.a.name". An absent key is placed at its table.
std::string key_title(const Config& config, const std::string& key);

/// Runs `check`, and puts the key's title and then `separator` in front of a usage error from it.
void check_key(const Config& config, const std::string& key, const std::string& separator,
               const std::function<void()>& check);

inline std::string stream_key(const Stream& stream, const std::string& key) {
  return "checkpoint." + stream.id + "." + key;
}

}  // namespace cairn
