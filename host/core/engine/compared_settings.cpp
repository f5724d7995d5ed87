#include "engine/compared_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/url.h"
#include "cairn/version.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "plugin/boundary.h"
#include "plugin/options.h"

namespace cairn {
namespace {

std::string in_quotes(std::string_view text) { return fmt::format("\"{}\"", text); }

std::string as_list(const std::vector<std::string>& words) { return "[" + join(words) + "]"; }

std::string as_written(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return in_quotes(*text);
  return std::visit([](const auto& plain) { return fmt::to_string(plain); }, value);
}

/// No more than that, since hosts may mount the same folder in different places.
std::string kind_of_place(const std::string& dir) {
  if (dir.empty()) return "not set";
  return is_url(dir) ? "a URL" : "set";
}

void add_stream_settings(const Stream& stream, const Library& library, std::vector<NamedSetting>& settings) {
  constexpr std::array kModes{"sync", "async", "overlap"};
  const auto add = [&](const std::string& key, std::string value) {
    settings.push_back({stream_key(stream, key), std::move(value)});
  };
  add("plugin", fmt::format("{} (version {})", in_quotes(stream.plugin), text_or_empty(library.table().version)));
  add("mode", in_quotes(kModes.at(static_cast<size_t>(stream.mode))));
  add("dir", kind_of_place(stream.dir));
  add("local.dir", kind_of_place(stream.local.dir));
  if (!stream.local.dir.empty()) add("local.copies", std::to_string(stream.local.copies));
  add("models", as_list(stream.models));
  add("staging_limit", std::to_string(stream.staging_limit));
  add("on_error", in_quotes(stream.on_error == OnError::stop ? "stop" : "continue"));
  add("share", as_written(stream.share));
  const std::vector<OptionValue> values = resolve_options(library, stream.options, {});
  for (size_t i = 0; i < values.size(); ++i) {
    const cairn_option& option = library.options()[i];
    add(std::string("options.") + option.name, as_written(typed_value(option, values[i])));
  }
}

}  // namespace

std::vector<NamedSetting> settings_for_all_ranks(const Config& config, const Mesh& mesh, PluginPath& plugins) {
  std::vector<NamedSetting> settings{
      {"Cairn's version", fmt::format("{}.{}.{}", CAIRN_VERSION_MAJOR, CAIRN_VERSION_MINOR, CAIRN_VERSION_PATCH)}};
  std::vector<std::string> own_keys;
  for (const auto& [key, value] : config.must_agree) {
    own_keys.push_back(key);
    settings.push_back({key, as_written(value)});
  }
  std::vector<std::string> streams(config.streams.size());
  std::ranges::transform(config.streams, streams.begin(), &Stream::id);
  settings.insert(settings.end(), {{"the list of keys in must_agree", as_list(own_keys)},
                                   {"the mesh", fmt::format("{} data x {} tensor x {} pipeline x {} sharding",
                                                            mesh.data, mesh.tensor, mesh.pipeline, mesh.sharding)},
                                   {"run.dir", kind_of_place(config.dir)},
                                   {"resume.partial", as_written(config.resume.partial)},
                                   {"resume.divide", as_written(config.resume.divide)},
                                   {"the list of [checkpoint.NAME] tables, by priority,", as_list(streams)}});
  const bool shares_snapshots = std::ranges::any_of(config.streams, is_local);
  for (const Stream& stream : config.streams) {
    add_stream_settings(stream, *plugins.load(stream.plugin), settings);
    // It decides which stream may use another's snapshot.
    if (shares_snapshots)
      settings.push_back({stream_key(stream, "frozen_is_constant"), as_written(stream.frozen_is_constant)});
  }
  return settings;
}

std::vector<NamedSetting> settings_for_rank_zero(const Config& config) {
  std::vector<NamedSetting> settings{
      {"run.overwrite", as_written(config.overwrite)},
      {"resume.from", in_quotes(config.resume.from)},
      {"resume.mode", in_quotes(config.resume.mode == LoadMode::train ? "train" : "weights")},
      {"resume.branch", as_written(config.resume.branch)}};
  for (const Stream& stream : config.streams) {
    const auto add = [&](const std::string& key, const Value& value) {
      settings.push_back({stream_key(stream, key), as_written(value)});
    };
    add("name", stream.name);
    add("every.steps", stream.every.steps);
    add("every.epochs", stream.every.epochs);
    add("every.episodes", stream.every.episodes);
    add("every.seconds", stream.every.seconds);
    add("every.overhead", stream.every.overhead);
    add("keep.last", stream.keep.last);
    add("keep.best", stream.keep.best);
    add("keep.metric", stream.keep.metric);
    add("keep.prefer", stream.keep.prefer == Prefer::lowest ? "lowest" : "highest");
    add("keep.every_steps", stream.keep.every_steps);
  }
  return settings;
}

}  // namespace cairn
