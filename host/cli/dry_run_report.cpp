#include "dry_run_report.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "output.h"
#include "predicted_folder.h"

namespace cairn::cli {
namespace {

std::string describe_start(const trainer::TrainConfig& config, const Start& start) {
  if (start.step > 0) return fmt::format("resumes {}", start.checkpoint.string());
  const Path& weights = start.checkpoint.empty() ? config.model.from : start.checkpoint;
  return weights.empty() ? "new weights" : "the weights of " + weights.string();
}

uint64_t free_space(const Path& folder) {
  std::error_code not_there_yet;
  const std::filesystem::space_info space = std::filesystem::space(folder, not_there_yet);
  return not_there_yet && folder.has_relative_path() ? free_space(folder.parent_path()) : space.available;
}

void print_summary(const trainer::Job& job, const trainer::Forecast& forecast, const PredictedFolder& predicted) {
  const int64_t first = forecast.start.step + 1;
  const auto needed = static_cast<uint64_t>(predicted.peak_growth);
  const bool is_in_bucket = is_url(forecast.dir);
  const uint64_t free = is_in_bucket ? UINT64_MAX : free_space(normal_path(forecast.dir));
  std::string space = fmt::format("needs {} more at its fullest", format_size(needed));
  if (!is_in_bucket) space += fmt::format(", {} {} is free", needed > free ? "but only" : "and", format_size(free));
  print_table(
      {{"folder", forecast.dir.string()},
       {"model", count_of(forecast.parameters, "parameter") + (forecast.on_gpus ? ", on GPUs" : ", on CPUs")},
       {"data", fmt::format("{} of {}", count_of(job.data.training.size, "sample"),
                            count_of(job.config.data.sequence_length, "token"))},
       {"start", describe_start(job.config, forecast.start)},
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

}  // namespace

void print_forecast(const trainer::Job& job, const trainer::Forecast& forecast) {
  PredictedFolder predicted(job.config.checkpoints);
  for (const SaveStats& saved : forecast.saves) predicted.commit(saved);
  print_summary(job, forecast, predicted);

  const std::vector<Stream>& streams = job.config.checkpoints.streams;
  std::vector<Row> rows{{"STREAM", "WOULD", Cell::number("COUNT"), Cell::number("SIZE"), "CHECKPOINTS"}};
  for (const Stream& stream : streams) {
    add_row(rows, stream, "write", predicted.written);
    add_row(rows, stream, "replace", predicted.replaced);
    add_row(rows, stream, "delete", predicted.deleted);
    add_row(rows, stream, "keep", predicted.kept());
  }
  print_line();
  if (streams.empty()) return print_line("No checkpoint would be saved: the config has no [checkpoint.NAME] table.");
  print_table(with_heading(std::move(rows)));
  print_notes(streams, predicted);
}

}  // namespace cairn::cli
