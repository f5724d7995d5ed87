#include "dry_run_report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "config/name_template.h"
#include "output.h"
#include "predicted_folder.h"

namespace cairn::cli {
namespace {

std::string describe_start(const trainer::TrainConfig& config, const Start& start) {
  if (start.step > 0) return fmt::format("resumes {}", start.checkpoint.string());
  const Path& weights = start.checkpoint.empty() ? config.model.from : start.checkpoint;
  return weights.empty() ? "new weights" : "the weights of " + weights.string();
}

/// The dry run does not see what the hosts hold.
bool may_resume_from_hosts(const Config& config) {
  return config.resume.from != "none" && std::ranges::any_of(config.streams, is_local);
}

uint64_t free_space(const Path& folder) {
  std::error_code not_there_yet;
  const std::filesystem::space_info space = std::filesystem::space(folder, not_there_yet);
  return not_there_yet && folder.has_relative_path() ? free_space(folder.parent_path()) : space.available;
}

void print_summary(const trainer::Job& job, const trainer::Forecast& forecast, const PredictedFolder& predicted) {
  const int64_t first = forecast.start.step + 1;
  const auto needed = static_cast<uint64_t>(predicted.durable_growth.peak);
  const bool is_in_bucket = is_url(forecast.dir);
  const uint64_t free = is_in_bucket ? UINT64_MAX : free_space(normal_path(forecast.dir));
  std::string space = fmt::format("needs {} more at its fullest", format_size(needed));
  if (!is_in_bucket) space += fmt::format(", {} {} is free", needed > free ? "but only" : "and", format_size(free));
  print_table(
      {{"folder", forecast.dir.string()},
       {"model", count_of(forecast.parameters, "parameter") + (forecast.on_gpus ? ", on GPUs" : ", on CPUs")},
       {"data", fmt::format("{} of {}", count_of(job.data.training.size, "sample"),
                            count_of(job.config.data.sequence_length, "token"))},
       {"start",
        describe_start(job.config, forecast.start) +
            (may_resume_from_hosts(job.config.checkpoints) ? ", unless the hosts hold a newer local checkpoint" : "")},
       {"steps", forecast.end_step < first ? "none are left" : fmt::format("{} to {}", first, forecast.end_step)},
       {is_in_bucket ? "bucket" : "disk", Cell(space, needed > free ? Style::red : Style::plain)}});
  // Not an error, since compression or sharing may make it fit, and a stream may lie elsewhere.
  if (needed > free) log::warning("the disk of {} may be too small for this run", forecast.dir.string());
}

void add_row(std::vector<Row>& rows, const Stream& stream, const char* action,
             const std::vector<PredictedFolder::Entry>& entries) {
  std::vector<std::string> names;
  uint64_t bytes = 0;
  for (const PredictedFolder::Entry& entry : entries) {
    if (entry.path.parent_path().filename() != stream.id) continue;
    names.push_back(entry.path.filename());
    bytes += entry.bytes;
  }
  if (names.empty()) return;
  const size_t count = names.size();
  if (count > 5) *names.erase(names.begin() + 2, names.end() - 3) = "...";
  rows.push_back(
      {stream.id, action, Cell::number(std::to_string(count)), Cell::number(format_size(bytes)), join(names)});
}

void print_notes(const std::vector<Stream>& streams, const PredictedFolder& predicted) {
  print_line();
  print_line("New sizes are those of the tensors, before any compression or sharing of files.");
  if (!predicted.replaced.empty()) print_line("The log says which of those replaced are kept under another name.");
  for (const Stream& stream : streams) {
    if (stream.every.seconds > 0 || stream.every.overhead > 0) {
      print_line(stream.id + " also saves by the clock, which is not counted here.");
    }
    if (stream.keep.best > 0) {
      print_line(
          fmt::format("{} keeps the best by {}, so it may keep others than these.", stream.id, stream.keep.metric));
    }
  }
}

/// The dry run has treated it as a stream in the run folder.
void print_local_notes(const Config& config, const Stream& stream, const PredictedFolder& predicted) {
  const auto needed = static_cast<uint64_t>(predicted.local_growth.at(stream.id).peak * stream.local.copies);
  print_line();
  print_line(fmt::format("{} saves to the hosts' own disks, in {}.", stream.id,
                         (local_folder_of(stream, config, "{host}") / "RUN_ID" / stream.id).string()));
  print_line(fmt::format("  It needs at least {}, and {} over all hosts at its fullest.",
                         count_of(stream.local.copies, "host"), format_size(needed)));
  print_line("  The number of hosts, their disks and the checkpoints on those were not checked.");
  print_line("  A stop or the end of the run makes it save only if no durable stream stores the training state.");
  print_line("  Its files are deleted when the run finishes, if a durable stream has the last state.");
}

}  // namespace

void print_forecast(const trainer::Job& job, const trainer::Forecast& forecast) {
  PredictedFolder predicted(job.config.checkpoints);
  for (const SaveStats& saved : forecast.saves) predicted.commit(saved);
  print_summary(job, forecast, predicted);

  const std::vector<Stream>& streams = job.config.checkpoints.streams;
  std::vector<Row> rows{{"STREAM", "WOULD", Cell::number("COUNT"), Cell::number("SIZE"), "CHECKPOINTS"}};
  for (const Stream& stream : streams) {
    add_row(rows, stream, "write", predicted.written);
    if (is_local(stream)) continue;
    add_row(rows, stream, "replace", predicted.replaced);
    add_row(rows, stream, "delete", predicted.deleted);
    add_row(rows, stream, "keep", predicted.kept());
  }
  print_line();
  if (streams.empty()) return print_line("No checkpoint would be saved: the config has no [checkpoint.NAME] table.");
  print_table(with_heading(std::move(rows)));
  print_notes(streams, predicted);
  for (const Stream& stream : streams) {
    if (is_local(stream)) print_local_notes(job.config.checkpoints, stream, predicted);
  }
}

}  // namespace cairn::cli
