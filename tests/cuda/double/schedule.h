// The least helpful order in which CUDA may run what streams are given.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

namespace cairn::test {

/// Nothing runs until someone waits for it. Then, of all the work that is free to run, the newest goes first. So
/// work that is not ordered after older work on another stream always overtakes it.
class Schedule {
 public:
  /// All that a stream had been given at some time.
  struct Mark {
    size_t stream = 0;
    uint64_t count = 0;
  };

  size_t add_stream() {
    streams_.emplace_back();
    return streams_.size() - 1;
  }

  void queue(size_t stream, std::function<void()> run, std::optional<Mark> after = {}) {
    streams_[stream].pending.push_back({++clock_, std::move(run), after});
  }

  Mark mark(size_t stream) const { return {stream, streams_[stream].done + streams_[stream].pending.size()}; }
  bool reached(const Mark& mark) const { return streams_[mark.stream].done >= mark.count; }

  void run_until(const Mark& mark) {
    while (!reached(mark)) {
      Stream* next = nullptr;
      for (Stream& stream : streams_) {
        if (is_free(stream) && (next == nullptr || stream.pending[0].time > next->pending[0].time)) next = &stream;
      }
      // A mark names only older work, so the oldest of all is always free.
      next->pending[0].run();
      next->pending.pop_front();
      ++next->done;
    }
  }

 private:
  struct Work {
    uint64_t time;
    std::function<void()> run;
    std::optional<Mark> after;
  };
  struct Stream {
    std::deque<Work> pending;
    uint64_t done = 0;
  };

  bool is_free(const Stream& stream) const {
    return !stream.pending.empty() && (!stream.pending[0].after || reached(*stream.pending[0].after));
  }

  std::deque<Stream> streams_;
  uint64_t clock_ = 0;
};

}  // namespace cairn::test
