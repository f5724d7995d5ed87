#include <zstd.h>

#include <utility>

#include "zstd/seek_table.h"
#include "zstd/seekable_zstd.h"

namespace cairn::plugin {
namespace {

class ZstdDecoder final : public Decoder {
 public:
  ZstdDecoder(Host host, std::unique_ptr<Decoder> stored)
      : host_(host), stored_(std::move(stored)), table_(read_seek_table(*stored_)) {}

  std::string path() const override { return stored_->path(); }
  uint64_t size() const override { return table_.plain_start(table_.frame_count()); }

  void read(std::span<const Range> ranges) const override {
    read_frames(host_, *stored_, table_, ranges, [&](std::span<const StoredFrame> frames) {
      for (const StoredFrame& frame : frames) decompress(frame);
    });
  }

 private:
  void decompress(const StoredFrame& frame) const {
    const size_t result =
        ZSTD_decompress(frame.plain.data(), frame.plain.size(), frame.stored.data(), frame.stored.size());
    if (result == frame.plain.size()) return;
    const char* reason = ZSTD_isError(result) != 0 ? ZSTD_getErrorName(result) : "shorter than the seek table says";
    throw Error(CAIRN_DAMAGED, path() + " is damaged in frame " + std::to_string(frame.number) + " (" + reason +
                                   "); download or copy it again");
  }

  Host host_;
  std::unique_ptr<Decoder> stored_;
  FrameIndex table_;
};

}  // namespace

std::unique_ptr<Decoder> zstd_decoder(Host host, std::unique_ptr<Decoder> stored) {
  return std::make_unique<ZstdDecoder>(host, std::move(stored));
}

}  // namespace cairn::plugin
