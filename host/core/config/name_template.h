// Folder and checkpoint names with {fields} in them.
#pragma once

#include <string>

#include "cairn/config.h"
#include "cairn/progress.h"

namespace cairn {

/// Fills in {step}, {epoch}, {epoch_step} and {episode}, each of which may be padded: {step:06}.
std::string checkpoint_name(const std::string& pattern, const Progress& progress);

/// Throws unless the pattern is sound and gives each save that `every` schedules a name of its own.
/// The message continues a sentence whose subject is the pattern.
void check_name_template(const std::string& pattern, const Every& every);

/// `config.dir` with {user}, {experiment} and {trial} filled in. Throws as check_name_template does.
std::filesystem::path run_folder_of(const Config& config);
/// The folder that the stream's own folder is in: the run's, unless the stream has a `dir`.
std::filesystem::path parent_folder_of(const Stream& stream, const Config& config);

inline bool is_local(const Stream& stream) { return !stream.local.dir.empty(); }
/// A local stream's `local.dir` on one host, as an absolute path.
std::filesystem::path local_folder_of(const Stream& stream, const Config& config, const std::string& host);

}  // namespace cairn
