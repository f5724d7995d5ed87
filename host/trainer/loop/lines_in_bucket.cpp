#include <mutex>

#include "base/log.h"
#include "loop/step_lines.h"

namespace cairn::trainer {
namespace {

std::string text_or_nothing(Store& store, const Path& file) {
  return exists(store, file) ? read_text(store, file, UINT32_MAX) : "";
}

/// How much of the text is whole lines up to the step.
size_t length_up_to(int64_t step, const std::string& text) {
  size_t length = 0;
  for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', length)) {
    if (is_after(text.substr(length, end - length), step)) break;
    length = end + 1;
  }
  return length;
}

void warn_of_missing_end(const Path& file, const std::string& text, int64_t resumed_step) {
  if (resumed_step == 0 || length_up_to(resumed_step - 1, text) < text.size()) return;
  log::warning("{} lacks the last lines up to step {}, since the job before this one ended before it could store them",
               file.string(), resumed_step);
}

class BucketLines final : public StepLines {
 public:
  BucketLines(Store& store, const Path& run_dir, int64_t resumed_step, bool from_hosts, const KeepFile& keep_file) {
    std::string& text = shared_->text = text_or_nothing(store, run_dir / kMetricsName);
    if (const size_t kept = length_up_to(resumed_step, text); kept < text.size()) {
      std::string dropped = text_or_nothing(store, run_dir / kDroppedMetricsName) + text.substr(kept);
      if (!dropped.ends_with('\n')) dropped += '\n';
      // This one is written first, so that a crash loses no line.
      keep_file(kDroppedMetricsName, [dropped = std::move(dropped)] { return dropped; });
      text.resize(kept);
    }
    if (from_hosts) warn_of_missing_end(run_dir / kMetricsName, text, resumed_step);
    keep_file(kMetricsName, [shared = shared_] {
      const std::scoped_lock lock(shared->mutex);
      return shared->text;
    });
  }

  void append(const std::string& line) override { replace_end(0, line); }
  void replace_last(const std::string& old, const std::string& line) override { replace_end(old.size() + 1, line); }

 private:
  /// With the thread that commits, which may outlive this.
  struct Shared {
    std::mutex mutex;
    std::string text;
  };

  void replace_end(size_t count, const std::string& line) {
    const std::scoped_lock lock(shared_->mutex);
    shared_->text.erase(shared_->text.size() - count).append(line).push_back('\n');
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace

std::unique_ptr<StepLines> lines_in_bucket(Store& store, const Path& run_dir, int64_t resumed_step, bool from_hosts,
                                           const KeepFile& keep_file) {
  return std::make_unique<BucketLines>(store, run_dir, resumed_step, from_hosts, keep_file);
}

}  // namespace cairn::trainer
