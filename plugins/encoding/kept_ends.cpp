#include "encoding/kept_ends.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace cairn::plugin {
namespace {

class KeptEnds final : public Decoder {
 public:
  explicit KeptEnds(std::unique_ptr<Decoder> file)
      : file_(std::move(file)),
        head_(file_->bytes(0, std::min(kEndSize, file_->size()))),
        tail_start_(file_->size() - std::min(kEndSize, file_->size() - head_.size())),
        tail_(file_->bytes(tail_start_, file_->size() - tail_start_)) {}

  std::string path() const override { return file_->path(); }
  uint64_t size() const override { return file_->size(); }

  void read(std::span<const Range> ranges) const override {
    std::vector<Range> others;
    for (const Range& range : ranges) {
      if (!copy_from(head_, 0, range) && !copy_from(tail_, tail_start_, range)) others.push_back(range);
    }
    if (!others.empty()) file_->read(others);
  }

 private:
  static constexpr uint64_t kEndSize = uint64_t{32} << 10;

  /// False unless the range lies within `kept`, which starts at `start` in the file.
  static bool copy_from(const std::string& kept, uint64_t start, const Range& range) {
    if (range.offset < start || range.count > kept.size() || range.offset - start > kept.size() - range.count) {
      return false;
    }
    kept.copy(static_cast<char*>(range.destination), range.count, range.offset - start);
    return true;
  }

  std::unique_ptr<Decoder> file_;
  std::string head_;
  uint64_t tail_start_;
  std::string tail_;
};

}  // namespace

std::unique_ptr<Decoder> with_ends_kept(std::unique_ptr<Decoder> file) {
  return std::make_unique<KeptEnds>(std::move(file));
}

}  // namespace cairn::plugin
