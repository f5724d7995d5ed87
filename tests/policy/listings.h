// Listings made of values alone, for the tables in this folder.
#pragma once

#include <functional>

#include "policy/job.h"

namespace cairn::test {

using Edit = std::function<void(Summary&)>;

inline RunSite site_of_run() { return {.path = "/run", .folder = {"/run", 7}, .streams = {"a", "exports"}}; }

inline RunRecord record_of_run() { return {.id = "run", .lineage = {.branch = 1, .id = "trunk"}}; }

/// The complete checkpoint that the run's first job saved in the stream "a" at this step, as `edit` changes it.
inline Listed saved_at(int64_t step, const Edit& edit = {}) {
  Summary summary{.run = "run",
                  .stream = "a",
                  .name = "step-" + std::to_string(step),
                  .sequence = step,
                  .progress = {step},
                  .resumable = true,
                  .complete = true,
                  .lineage = record_of_run().lineage,
                  .content = "files:" + std::to_string(step),
                  .job = "first",
                  .folder = site_of_run().folder};
  if (edit) edit(summary);
  const Path path = Path("/run") / (summary.stream.empty() ? "a" : summary.stream) / summary.name;
  return {path, path, true, std::make_shared<Summary>(std::move(summary))};
}

inline Listed moved_to(Listed checkpoint, const std::string& short_name) {
  checkpoint.path = checkpoint.real_path = Path("/run") / short_name;
  return checkpoint;
}

/// Saved by a job that went on from the first one's checkpoint of `step`.
inline Edit by_job(const std::string& job, int64_t step) {
  return [=](Summary& summary) {
    summary.job = job;
    summary.history.ancestors["first"] = step;
  };
}

inline void as_export(Summary& summary) { summary.resumable = summary.complete = false; }
inline void as_conversion(Summary& summary) { summary.stream.clear(); }
inline void of_other_run(Summary& summary) { summary.run = summary.job = summary.lineage.id = "other"; }

}  // namespace cairn::test
