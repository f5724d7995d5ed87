#include "config/read_config.h"

#include <algorithm>
#include <set>

#include "base/environment.h"
#include "base/text.h"

namespace cairn {
namespace {

template <typename Enum>
Enum read_enum(const Table& table, const std::string& key, const std::vector<std::string>& names, Enum fallback) {
  return static_cast<Enum>(table.choice(key, names).value_or(static_cast<size_t>(fallback)));
}

int64_t read_size(const Table& table, const std::string& key) {
  const Value value = table.value(key).value_or(int64_t{0});
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return table.integer(key, 0).value_or(0);
  if (const auto size = parse_size(*text)) return *size;
  table.reject(key, "must be a size from 0 to " + std::to_string(kLargestWhole) + " bytes, such as \"2 GB\"");
}

Every read_every(const Table& table) {
  table.allow({"steps", "epochs", "episodes", "seconds", "overhead"});
  return {.steps = table.integer("steps", 0).value_or(0),
          .epochs = table.integer("epochs", 0).value_or(0),
          .episodes = table.integer("episodes", 0).value_or(0),
          .seconds = table.seconds("seconds").value_or(0),
          .overhead = table.number("overhead", 0, 1).value_or(0)};
}

Keep read_keep(const Table& table) {
  table.allow({"last", "best", "metric", "prefer", "every_steps"});
  return {.last = table.integer("last", 1).value_or(0),
          .best = table.integer("best", 1).value_or(0),
          .metric = table.text("metric").value_or(""),
          .prefer = read_enum(table, "prefer", {"lowest", "highest"}, Prefer::lowest),
          .every_steps = table.integer("every_steps", 1).value_or(0)};
}

Local read_local(const Table& table) {
  table.allow({"dir", "copies"});
  Local local{.dir = table.path("dir").value_or("").string()};
  if (local.dir.empty()) table.reject("dir", "must name a folder on each host's own disk, such as \"/scratch\"");
  local.copies = table.integer("copies", 1).value_or(local.copies);
  return local;
}

Stream read_stream(const std::string& id, const Table& table, SaveMode default_mode) {
  table.allow({"plugin", "every", "keep", "name", "mode", "priority", "models", "options", "staging_limit", "on_error",
               "dir", "share", "frozen_is_constant", "local"});
  Stream stream;
  stream.id = id;
  stream.plugin = table.text("plugin").value_or("");
  stream.every = read_every(table.table("every", "{ steps = 500 }"));
  stream.keep = read_keep(table.table("keep", "{ last = 2 }"));
  stream.name = table.text("name").value_or(stream.name);
  stream.mode = read_enum(table, "mode", {"sync", "async", "overlap"}, default_mode);
  stream.priority = static_cast<int>(table.integer("priority", -1'000'000, 1'000'000).value_or(0));
  stream.models = table.texts("models");
  stream.staging_limit = read_size(table, "staging_limit");
  stream.on_error = read_enum(table, "on_error", {"stop", "continue"}, OnError::stop);
  stream.dir = table.place("dir").value_or("").string();
  stream.share = table.flag("share").value_or(stream.share);
  stream.frozen_is_constant = table.flag("frozen_is_constant").value_or(stream.frozen_is_constant);
  if (table.has("local")) stream.local = read_local(table.table("local", R"({ dir = "/scratch", copies = 2 })"));
  const Table options = table.table("options");
  for (const std::string& key : options.keys()) stream.options[key] = options.value(key).value_or(Value());
  return stream;
}

Resume read_resume(const Table& table) {
  table.allow({"from", "mode", "partial", "branch", "divide"});
  return {.from = table.place("from").value_or("auto").string(),
          .mode = read_enum(table, "mode", {"train", "weights"}, LoadMode::train),
          .partial = table.flag("partial").value_or(false),
          .branch = table.flag("branch").value_or(false),
          .divide = table.flag("divide").value_or(true)};
}

/// A caller's own table may have a name close to one of Cairn's, as [rnn] is to [run]. So a table counts as mistyped
/// only if it has one of Cairn's keys too.
bool is_mistyped_table(const Table& root, const std::string& name) {
  if (!near_miss(name, kConfigTables)) return false;
  const std::set<std::string> cairn_keys{"dir", "experiment", "trial", "dirs", "from", "plugin"};
  return std::ranges::any_of(root.origins(), [&](const auto& origin) {
    return origin.first.starts_with(name + ".") && cairn_keys.contains(split(origin.first, '.').back());
  });
}

}  // namespace

Config read_config(const Table& root, SaveMode default_mode) {
  Config config;
  config.origins = root.origins();

  const Table run = root.table("run");
  run.allow({"dir", "experiment", "trial", "seed", "overwrite", "handle_signals", "timeout"});
  config.dir = run.place("dir").value_or("").string();
  config.experiment = run.text("experiment").value_or("");
  config.trial = run.text("trial").value_or("");
  config.seed = run.integer("seed", 0).value_or(config.seed);
  config.overwrite = run.flag("overwrite").value_or(config.overwrite);
  config.handle_signals = run.flag("handle_signals").value_or(config.handle_signals);
  config.timeout = run.seconds("timeout").value_or(config.timeout);

  const Table plugins = root.table("plugins");
  plugins.allow({"dirs"});
  for (const std::string& dir : plugins.texts("dirs")) config.plugin_dirs.push_back(expand_home(dir));

  config.resume = read_resume(root.table("resume"));

  const Table streams = root.table("checkpoint");
  if (streams.has("plugin")) streams.reject("plugin", "belongs in a named table, such as [checkpoint.recovery]");
  for (const std::string& id : streams.keys())
    config.streams.push_back(read_stream(id, streams.table(id), default_mode));
  return config;
}

Config read_library_config(const Table& root) {
  // Other tables are the caller's own, but [checkpoints.x] must not quietly mean no checkpoints.
  std::vector<std::string> allowed = kConfigTables;
  for (const std::string& key : root.keys()) {
    if (!is_mistyped_table(root, key)) allowed.push_back(key);
  }
  root.allow(allowed);
  return read_config(root, SaveMode::async);
}

Config Config::load(const std::filesystem::path& file, const std::vector<std::string>& overrides) {
  return read_library_config(Table::load(file, overrides));
}

}  // namespace cairn
