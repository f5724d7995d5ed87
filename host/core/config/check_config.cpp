#include "config/check_config.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/path.h"
#include "base/user_path.h"
#include "config/name_template.h"
#include "config/names.h"

namespace cairn {
namespace {

void require(const Config& config, bool holds, const std::string& key, std::string_view problem) {
  if (!holds) fail(Kind::usage, "{} {}", key_title(config, key), problem);
}

void refuse(const Config& config, const std::string& key, const std::optional<std::string>& problem) {
  if (problem) fail(Kind::usage, "{} {}", key_title(config, key), *problem);
}

/// If one folder lay in another, its checkpoints would be listed twice.
void check_stream_folders(const Config& config) {
  std::vector<Path> folders{normal_path(run_folder_of(config))};
  for (const Stream& stream : config.streams) {
    if (stream.dir.empty()) continue;
    const std::string key = stream_key(stream, "dir");
    Path folder;
    check_key(config, key, " ", [&] { folder = normal_path(parent_folder_of(stream, config)); });
    for (const Path& other : folders) {
      require(config, folder == other || (!lies_within(folder, other) && !lies_within(other, folder)), key,
              fmt::format("overlaps {}. Name a folder that is apart from it.", other.string()));
    }
    folders.push_back(folder);
  }
}

void check_local_stream(const Config& config, const Stream& stream) {
  check_key(config, stream_key(stream, "local.dir"), " ", [&] { local_folder_of(stream, config, "host"); });
  require(config, stream.local.copies >= 1, stream_key(stream, "local.copies"), "must be at least 1");
  require(config, stream.dir.empty(), stream_key(stream, "dir"),
          "cannot be set along with `local`. Remove one of them.");
  require(
      config, stream.keep.best == 0 && stream.keep.every_steps == 0, stream_key(stream, "keep"),
      "can have only `last` in a local stream, whose checkpoints are deleted when the run finishes. Keep the others "
      "in a durable stream.");
}

void check_stream(const Config& config, const Stream& stream) {
  const auto& [steps, epochs, episodes, seconds, overhead] = stream.every;
  const Keep& keep = stream.keep;
  require(config, is_plain_name(stream.id), "checkpoint." + stream.id,
          "is no name for a stream: " + std::string(kPlainNameRule));
  require(config, !stream.plugin.empty(), stream_key(stream, "plugin"),
          "must be set. `cairn plugins` lists the choices.");
  require(config, std::min({steps, epochs, episodes}) >= 0 && seconds >= 0, stream_key(stream, "every"),
          "cannot be negative");
  require(config, overhead >= 0 && overhead < 1, stream_key(stream, "every.overhead"),
          "must be a share below 1, such as 0.01 for 1%");
  require(config, std::min({keep.last, keep.best, keep.every_steps}) >= 0, stream_key(stream, "keep"),
          "cannot be negative");
  require(config, keep.best == 0 || !keep.metric.empty(), stream_key(stream, "keep.best"),
          "needs a `metric` to rank checkpoints by");
  require(config, keep.best > 0 || keep.metric.empty(), stream_key(stream, "keep.metric"),
          "needs `best`, the number of checkpoints to keep by it");
  require(config, stream.staging_limit >= 0, stream_key(stream, "staging_limit"), "cannot be negative");
  check_key(config, stream_key(stream, "name"), " ", [&] { check_name_template(stream.name, stream.every); });
  if (is_local(stream)) check_local_stream(config, stream);
}

}  // namespace

std::string default_run_dir(const Config& config) {
  return std::string(config.experiment.empty() ? "runs/default" : "runs/{experiment}") +
         (config.trial.empty() ? "" : "/{trial}");
}

Config checked(Config config) {
  if (config.dir.empty() && !config.streams.empty()) config.dir = default_run_dir(config);
  check_key(config, "run.dir", " ", [&] { run_folder_of(config); });
  require(config, config.timeout >= 1 && config.timeout <= 1e6, "run.timeout", "must be from 1 to 1000000 seconds");
  require(config, !config.resume.from.empty(), "resume.from", R"(must be "auto", "none" or a checkpoint)");
  refuse(config, "resume.from", place_problem(config.resume.from));
  for (const std::filesystem::path& dir : config.plugin_dirs) refuse(config, "plugins.dirs", url_problem(dir.native()));
  const bool named = names_a_checkpoint(config.resume);
  require(config, named || config.resume.mode == LoadMode::train, "resume.mode",
          R"(is "weights", which needs resume.from to name a checkpoint)");
  require(config, named || !config.resume.branch, "resume.branch", "needs resume.from to name a checkpoint");

  std::set<std::string> ids;
  for (const Stream& stream : config.streams) {
    require(config, ids.insert(stream.id).second, "checkpoint." + stream.id, "is there twice");
    check_stream(config, stream);
  }
  if (std::ranges::any_of(config.streams, [](const Stream& stream) { return !stream.dir.empty(); })) {
    check_stream_folders(config);
  }
  std::ranges::stable_sort(config.streams, {}, &Stream::priority);
  return config;
}

std::string key_title(const Config& config, const std::string& key) {
  for (std::string known = key;; known.resize(known.rfind('.'))) {
    if (const auto origin = config.origins.find(known); origin != config.origins.end())
      return origin->second + ": " + key;
    if (known.find('.') == std::string::npos) return key;
  }
}

void check_key(const Config& config, const std::string& key, const std::string& separator,
               const std::function<void()>& check) {
  try {
    check();
  } catch (const Error& error) {
    if (error.kind() != Kind::usage) throw;
    fail(Kind::usage, "{}{}{}", key_title(config, key), separator, error.what());
  }
}

}  // namespace cairn
