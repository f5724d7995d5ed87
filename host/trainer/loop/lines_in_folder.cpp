#include <cerrno>
#include <cstring>
#include <fstream>

#include "base/fail.h"
#include "base/log.h"
#include "loop/step_lines.h"

namespace cairn::trainer {
namespace {

namespace fs = std::filesystem;

void flush(std::ofstream& out, const fs::path& path) {
  if (!out.flush()) fail(Kind::io, "cannot write {}: {}", path.string(), std::strerror(errno));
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

class FolderLines final : public StepLines {
 public:
  FolderLines(const fs::path& run_dir, int64_t resumed_step) : path_(run_dir / kMetricsName) {
    unshare(path_);
    drop_lines_after(resumed_step, path_, run_dir / kDroppedMetricsName);
    open();
  }

  void append(const std::string& line) override {
    reopen_if_shared();
    write(line);
  }

  void replace_last(const std::string& old, const std::string& line) override {
    reopen_if_shared();
    out_.seekp(-std::ssize(old) - 1, std::ios::cur);
    write(line);
  }

 private:
  void open() {
    // Not for appending, since the last line may be written over.
    out_.open(path_, std::ios::binary | std::ios::ate | (exists(path_) ? std::ios::in : std::ios::out));
    if (!out_) fail(Kind::usage, "cannot write {}: {}", path_.string(), std::strerror(errno));
  }

  /// The run may be copied while it trains.
  void reopen_if_shared() {
    if (!is_shared(path_)) return;
    out_.close();
    unshare(path_);
    open();
  }

  void write(const std::string& line) {
    out_ << line << '\n';
    flush(out_, path_);
  }

  fs::path path_;
  std::ofstream out_;
};

}  // namespace

std::unique_ptr<StepLines> lines_in_folder(const Path& run_dir, int64_t resumed_step) {
  return std::make_unique<FolderLines>(run_dir, resumed_step);
}

}  // namespace cairn::trainer
