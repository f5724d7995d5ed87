#include <zstd.h>

#include <utility>
#include <vector>

#include "zstd/contexts.h"
#include "zstd/seek_table.h"
#include "zstd/seekable_zstd.h"

namespace cairn::plugin {
namespace {

// More than one, so that a thread that finishes early finds more work before the batch ends.
constexpr size_t kFramesPerThread = 4;

/// A frame that is being filled, compressed or written. Its buffers and context are reused for each batch.
class Frame {
 public:
  /// Takes as many bytes as fit, and returns the rest.
  Bytes fill(Bytes plain) {
    const Bytes taken = plain.substr(0, kZstdFrameSize - plain_.size());
    plain_.append(taken);
    return plain.substr(taken.size());
  }

  bool is_full() const { return plain_.size() == kZstdFrameSize; }

  void compress(int level) {
    if (!context_) {
      context_ = own_context(ZSTD_createCCtx());
      check_zstd(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, level));
      // An export is often copied away from its manifest, and then this is its only protection.
      check_zstd(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1));
    }
    stored_.resize(ZSTD_compressBound(plain_.size()));
    stored_size_ =
        check_zstd(ZSTD_compress2(context_.get(), stored_.data(), stored_.size(), plain_.data(), plain_.size()));
  }

  void drain(Encoder& file, FrameIndex& table) {
    file.append({stored_.data(), stored_size_});
    table.add_frame(stored_size_, plain_.size());
    plain_.clear();
  }

 private:
  ZstdCompressor context_;
  std::string plain_;
  std::string stored_;
  size_t stored_size_ = 0;
};

class ZstdEncoder final : public Encoder {
 public:
  ZstdEncoder(Host host, std::unique_ptr<Encoder> stored, int level)
      : host_(host), stored_(std::move(stored)), level_(level), frames_(kFramesPerThread * host.threads()) {}

  void append(Bytes plain) override {
    while (!plain.empty()) {
      if (started_ == 0 || frames_[started_ - 1].is_full()) {
        if (started_ == frames_.size()) flush();
        ++started_;
      }
      plain = frames_[started_ - 1].fill(plain);
    }
  }

  void close() override {
    flush();
    stored_->append(encode_seek_table(table_));
    stored_->close();
  }

 private:
  void flush() {
    host_.parallel_for(started_, [&](uint64_t i) { frames_[i].compress(level_); });
    for (size_t i = 0; i < started_; ++i) frames_[i].drain(*stored_, table_);
    started_ = 0;
  }

  Host host_;
  std::unique_ptr<Encoder> stored_;
  int level_;
  std::vector<Frame> frames_;
  size_t started_ = 0;  // how many of frames_ have bytes
  FrameIndex table_;
};

}  // namespace

std::unique_ptr<Encoder> zstd_encoder(Host host, std::unique_ptr<Encoder> stored, int level) {
  return std::make_unique<ZstdEncoder>(host, std::move(stored), level);
}

}  // namespace cairn::plugin
