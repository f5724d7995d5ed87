#include "loop/metrics_file.h"

#include <nlohmann/json.hpp>
#include <utility>

namespace cairn::trainer {
namespace {

using Json = nlohmann::ordered_json;

void add_saves(Json& line, const std::vector<SaveStats>& saves) {
  for (const SaveStats& saved : saves) {
    line["saves"].push_back({{"stream", saved.stream},
                             {"step", saved.step},
                             {"bytes", saved.bytes},
                             {"blocked_seconds", saved.blocked_seconds},
                             {"commit_seconds", saved.commit_seconds},
                             {"bytes_per_second", saved.bytes_per_second()}});
  }
}

}  // namespace

void MetricsFile::append(const StepReport& report, bool with_samples) {
  // The JSON library prints floats that round-trip, and null for those that JSON cannot hold.
  Json line{{"step", report.step}, {"epoch", report.epoch}};
  for (const auto& [name, value] : report.metrics) line[name] = value;
  if (with_samples) line["samples"] = report.samples;
  add_saves(line, std::exchange(saves_, {}));
  last_line_ = line.dump();
  lines_->append(last_line_);
}

void MetricsFile::add(const SaveStats& saved) {
  saves_.push_back(saved);
  if (ended_) end_lines();
}

void MetricsFile::end_lines() {
  ended_ = true;
  if (saves_.empty() || last_line_.empty()) return;
  Json line = Json::parse(last_line_);
  add_saves(line, std::exchange(saves_, {}));
  const std::string old = std::exchange(last_line_, line.dump());
  lines_->replace_last(old, last_line_);
}

}  // namespace cairn::trainer
