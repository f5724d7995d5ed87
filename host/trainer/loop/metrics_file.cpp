#include "loop/metrics_file.h"

#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "store/store.h"

namespace cairn::trainer {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

void flush(std::ofstream& out, const fs::path& path) {
  if (!out.flush()) fail(Kind::io, "cannot write {}: {}", path.string(), std::strerror(errno));
}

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

/// A copy of the run folder may lead to the same file, by a link of either kind.
bool is_shared(const fs::path& path) {
  return is_regular_file(path) && (is_symlink(path) || hard_link_count(path) > 1);
}

/// Puts a copy in place of a shared file, so that changing it changes no other run's.
void unshare(const fs::path& path) {
  if (!is_shared(path)) return;
  if (is_symlink(path))
    log::warning("{} is a link to a file that another run may have, so a copy takes its place", path.string());
  const fs::path draft = path.parent_path() / ("." + path.filename().string() + ".draft");
  fs::remove(draft);
  fs::copy_file(path, draft);
  Store::local().open(draft, Access::buffered)->sync();
  fs::rename(draft, path);
}

bool is_after(const std::string& line, int64_t step) {
  const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  return json.contains("step") && json["step"] > step;
}

/// The lines are copied first and then cut off in one call, so a crash at any point loses none.
void drop_lines_after(int64_t step, const fs::path& path, const fs::path& dropped_path) {
  if (!is_regular_file(path)) return;
  std::ifstream in(path, std::ios::binary);
  if (!in) fail(Kind::io, "cannot read {}: {}", path.string(), std::strerror(errno));
  uintmax_t kept = 0;
  std::string line;
  // A line that ends with the file, and not with a newline, is torn.
  while (std::getline(in, line) && !in.eof() && !is_after(line, step)) kept += line.size() + 1;
  if (kept == file_size(path)) return;

  unshare(dropped_path);
  std::ofstream dropped(dropped_path, std::ios::binary | std::ios::app);
  do {
    dropped << line << '\n';
  } while (std::getline(in, line));
  flush(dropped, dropped_path);
  resize_file(path, kept);
}

}  // namespace

MetricsFile::MetricsFile(const fs::path& run_dir, int64_t resumed_step) : path_(run_dir / "metrics.jsonl") {
  unshare(path_);
  drop_lines_after(resumed_step, path_, run_dir / "metrics.dropped.jsonl");
  open();
}

void MetricsFile::open() {
  // Not for appending, since end_lines() writes over the last line.
  out_.open(path_, std::ios::binary | std::ios::ate | (exists(path_) ? std::ios::in : std::ios::out));
  if (!out_) fail(Kind::usage, "cannot write {}: {}", path_.string(), std::strerror(errno));
}

/// The run may be copied while it trains.
void MetricsFile::reopen_if_shared() {
  if (!is_shared(path_)) return;
  out_.close();
  unshare(path_);
  open();
}

void MetricsFile::append(const StepReport& report, bool with_samples) {
  reopen_if_shared();
  // The JSON library prints floats that round-trip, and null for those that JSON cannot hold.
  Json line{{"step", report.step}, {"epoch", report.epoch}};
  for (const auto& [name, value] : report.metrics) line[name] = value;
  if (with_samples) line["samples"] = report.samples;
  add_saves(line, std::exchange(saves_, {}));
  last_line_ = line.dump();
  out_ << last_line_ << '\n';
  flush(out_, path_);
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
  reopen_if_shared();
  out_.seekp(-std::ssize(last_line_) - 1, std::ios::cur);
  last_line_ = line.dump();
  out_ << last_line_ << '\n';
  flush(out_, path_);
}

}  // namespace cairn::trainer
