#include "manifest/summary.h"

#include <nlohmann/json.hpp>
#include <tuple>

#include "base/checksum.h"
#include "base/fail.h"
#include "state/state_json.h"

namespace cairn {

std::string numbered_id(const std::string& run, int64_t branch) { return run + "/" + std::to_string(branch); }

History history_from_forks(const Lineage& lineage, const std::string& run) {
  History history;
  for (const auto& [branch, step] : lineage.forks) history.ancestors[numbered_id(run, branch)] = step;
  return history;
}

bool is_same_commit(const Summary& a, const Summary& b) {
  const auto identity = [](const Summary& one) {
    return std::tie(one.run, one.job, one.sequence, one.stream, one.name, one.created, one.content);
  };
  return identity(a) == identity(b);
}

// Paths are written as values, since they are any bytes and JSON is UTF-8.

Json folder_to_json(const FolderId& folder) {
  return {{"path", value_to_json(folder.path)}, {"inode", to_hex(folder.inode)}};
}

FolderId folder_from_json(const Json& json) {
  return {bytes_from_json(json.at("path")), from_hex(json.at("inode").get_ref<const std::string&>()).value_or(0)};
}

Json lineage_to_json(const Lineage& lineage) {
  Json forks = Json::array();
  for (const auto& [branch, step] : lineage.forks) forks.push_back({{"branch", branch}, {"step", step}});
  return {{"branch", lineage.branch},
          {"forks", std::move(forks)},
          {"seed", value_to_json(lineage.origin)},
          {"seed_relative", value_to_json(lineage.origin_relative)},
          {"seed_mode", lineage.origin_mode == LoadMode::train ? "train" : "weights"},
          {"id", lineage.id}};
}

Lineage lineage_from_json(const Json& json, const std::string& run) {
  Lineage lineage{.branch = integer_from_json(json.at("branch")),
                  .origin = bytes_from_json(json.at("seed")),
                  .origin_relative = bytes_from_json(json.at("seed_relative")),
                  .origin_mode = json.at("seed_mode") == "train" ? LoadMode::train : LoadMode::weights};
  for (const Json& fork : json.at("forks"))
    lineage.forks.push_back({integer_from_json(fork.at("branch")), integer_from_json(fork.at("step"))});
  lineage.id = json.value("id", numbered_id(run, lineage.branch));
  return lineage;
}

Json summary_to_json(const Summary& summary) {
  Json needs = Json::array();
  if (const auto& base = summary.base) {
    needs.push_back({{"hash", base->hash},
                     {"path", value_to_json(base->path)},
                     {"relative", value_to_json(base->relative)},
                     {"position", base->position}});
  }
  Json json{{"plugin", summary.plugin},
            {"plugin_version", summary.plugin_version},
            {"run", summary.run},
            {"stream", summary.stream},
            {"name", value_to_json(summary.name)},
            {"sequence", summary.sequence},
            {"created", summary.created},
            {"step", summary.progress.step},
            {"epoch", summary.progress.epoch},
            {"epoch_step", summary.progress.epoch_step},
            {"episode", summary.progress.episode},
            {"metrics", values_to_json({summary.metrics.begin(), summary.metrics.end()})},
            {"metrics_dtype", summary.metrics_dtype},
            {"finite", summary.finite},
            {"resumable", summary.resumable},
            {"complete", summary.complete},
            {"lineage", lineage_to_json(summary.lineage)},
            {"resumed_from", value_to_json(summary.resumed_from)},
            {"bytes", summary.bytes},
            {"content", summary.content},
            {"needs", std::move(needs)}};
  if (!summary.edited.empty()) json["edited"] = summary.edited;
  if (!summary.has_history()) return json;
  json["job"] = {{"id", summary.job},
                 {"history", history_to_json(summary.history)},
                 {"folder", folder_to_json(summary.folder)},
                 {"resume_step", summary.resume_step ? Json(*summary.resume_step) : Json()},
                 {"models", summary.models.value_or(std::vector<std::string>())}};
  return json;
}

Summary summary_from_json(const Json& json) {
  const auto counter = [&](const char* name) { return integer_from_json(json.at(name)); };
  Summary summary{.plugin = json.at("plugin"),
                  .plugin_version = json.at("plugin_version"),
                  .run = json.at("run"),
                  .stream = json.at("stream"),
                  .name = bytes_from_json(json.at("name")),
                  .sequence = counter("sequence"),
                  .created = json.at("created"),
                  .progress = {counter("step"), counter("epoch"), counter("epoch_step"), counter("episode")},
                  .finite = json.at("finite"),
                  .resumable = json.at("resumable"),
                  .complete = json.at("complete"),
                  .lineage = lineage_from_json(json.at("lineage"), json.at("run")),
                  .resumed_from = bytes_from_json(json.at("resumed_from")),
                  .bytes = static_cast<uint64_t>(counter("bytes")),
                  .content = json.at("content")};
  summary.edited = json.value("edited", std::set<std::string>());
  summary.metrics_dtype = json.value("metrics_dtype", "");
  for (const Json& need : json.at("needs")) {
    if (summary.base) fail(Kind::damaged, "it needs more than one base");
    summary.base = {need.at("hash"), bytes_from_json(need.at("path")), bytes_from_json(need.at("relative")),
                    static_cast<uint64_t>(integer_from_json(need.at("position")))};
  }
  for (const auto& [name, value] : values_from_json(json.at("metrics"))) {
    if (!std::holds_alternative<double>(value)) fail(Kind::damaged, "its metric '{}' is not a float", name);
    summary.metrics[name] = std::get<double>(value);
  }
  if (!json.contains("job")) {
    summary.job = numbered_id(summary.run, summary.lineage.branch);
    summary.history = history_from_forks(summary.lineage, summary.run);
    return summary;
  }
  const Json& job = json.at("job");
  summary.job = job.at("id");
  summary.history = history_from_json(job.at("history"));
  summary.folder = folder_from_json(job.at("folder"));
  if (!job.at("resume_step").is_null()) summary.resume_step = integer_from_json(job.at("resume_step"));
  summary.models = job.at("models").get<std::vector<std::string>>();
  return summary;
}

}  // namespace cairn
