#include "dry_run.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "checkpoint/listing.h"
#include "output.h"

namespace cairn::cli {
namespace {

/// The checkpoints in a run folder, as they come and go.
class Ledger {
 public:
  struct Entry {
    Path path;
    uint64_t bytes = 0;
    bool is_new = false;
  };

  explicit Ledger(const Path& run_folder) {
    Storage& storage = Storage::local();
    if (!is_folder(storage, run_folder)) return;
    for (const Listed& one : list_run(storage, run_folder)) {
      kept.push_back({one.path, one.summary ? one.summary->bytes : 0});
    }
  }

  void commit(const SaveStats& saved) {
    growth_ += static_cast<int64_t>(saved.bytes);
    peak_growth = std::max(peak_growth, growth_);
    remove(saved.path, replaced);
    for (const Path& path : saved.pruned) growth_ -= static_cast<int64_t>(remove(path, deleted));
    written.push_back({saved.path, saved.bytes, true});
    kept.push_back(written.back());
  }

  std::vector<Entry> written;
  // These two have only those that are there now. One that is replaced may be renamed, and so frees no space.
  std::vector<Entry> replaced;
  std::vector<Entry> deleted;
  std::vector<Entry> kept;
  int64_t peak_growth = 0;

 private:
  /// Gives its size.
  uint64_t remove(const Path& path, std::vector<Entry>& record) {
    const auto entry = std::ranges::find_if(kept, [&](const Entry& one) { return one.path.native() == path.native(); });
    if (entry == kept.end()) return 0;
    const uint64_t bytes = entry->bytes;
    if (!entry->is_new) record.push_back(*entry);
    kept.erase(entry);
    return bytes;
  }

  int64_t growth_ = 0;
};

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

void print_summary(const trainer::Job& job, const trainer::Forecast& forecast, const Ledger& ledger) {
  const int64_t first = forecast.start.step + 1;
  const auto needed = static_cast<uint64_t>(ledger.peak_growth);
  const uint64_t free = free_space(normal_path(forecast.dir));
  print_table(
      {{"folder", forecast.dir.string()},
       {"model", count_of(forecast.parameters, "parameter") + (forecast.on_gpus ? ", on GPUs" : ", on CPUs")},
       {"data", fmt::format("{} of {}", count_of(job.data.training.size, "sample"),
                            count_of(job.config.data.sequence_length, "token"))},
       {"start", describe_start(job.config, forecast.start)},
       {"steps", forecast.end_step < first ? "none are left" : fmt::format("{} to {}", first, forecast.end_step)},
       {"disk", Cell(fmt::format("needs {} more at its fullest, {} {} is free", format_size(needed),
                                 needed > free ? "but only" : "and", format_size(free)),
                     needed > free ? Style::red : Style::plain)}});
}

void add_row(std::vector<Row>& rows, const Stream& stream, const char* action,
             const std::vector<Ledger::Entry>& entries) {
  std::vector<std::string> names;
  uint64_t bytes = 0;
  for (const Ledger::Entry& entry : entries) {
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

void print_notes(const std::vector<Stream>& streams, const Ledger& ledger) {
  print_line();
  print_line("New sizes are those of the tensors, before any compression.");
  if (!ledger.replaced.empty()) print_line("The log says which of those replaced are kept under another name.");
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
  Ledger ledger(forecast.dir);
  for (const SaveStats& saved : forecast.saves) ledger.commit(saved);
  print_summary(job, forecast, ledger);

  const std::vector<Stream>& streams = job.config.checkpoints.streams;
  std::vector<Row> rows{{"STREAM", "WOULD", Cell::number("COUNT"), Cell::number("SIZE"), "CHECKPOINTS"}};
  for (const Stream& stream : streams) {
    add_row(rows, stream, "write", ledger.written);
    add_row(rows, stream, "replace", ledger.replaced);
    add_row(rows, stream, "delete", ledger.deleted);
    add_row(rows, stream, "keep", ledger.kept);
  }
  print_line();
  if (streams.empty()) return print_line("No checkpoint would be saved: the config has no [checkpoint.NAME] table.");
  print_table(with_heading(std::move(rows)));
  print_notes(streams, ledger);
}

}  // namespace cairn::cli
