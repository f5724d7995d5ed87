#include <algorithm>
#include <utility>

#include "planes/planes.h"
#include "planes/table.h"

namespace cairn::plugin::planes {
namespace {

bool is_difference(const ChunkEntry& chunk) { return chunk.form == Form::difference; }

class PlanesDecoder final : public Decoder {
 public:
  PlanesDecoder(Host host, std::unique_ptr<Decoder> stored, std::optional<Base> base)
      : host_(host), stored_(std::move(stored)), base_(base), table_(Table::read(*stored_)) {
    if (!base_ && std::ranges::any_of(table_.chunks, is_difference)) {
      throw Error(CAIRN_INVALID, stored_->path() + " is a delta, and nothing says where its base is; keep the " +
                                     "export's cairn.json with it, or copy the result of `cairn unpack` instead");
    }
  }

  std::string path() const override { return stored_->path(); }
  uint64_t size() const override { return table_.index.plain_start(table_.chunks.size()); }

  void read(std::span<const Range> ranges) const override {
    read_frames(host_, *stored_, table_.index, ranges, [&](std::span<const StoredFrame> frames) {
      if (base_) read_base(frames);
      for (const StoredFrame& frame : frames) decode(frame);
    });
  }

 private:
  /// Puts the base's bytes where each difference will be added to them.
  void read_base(std::span<const StoredFrame> frames) const {
    std::vector<BaseRequest> requests;
    for (const StoredFrame& frame : frames) {
      const ChunkEntry& chunk = table_.chunks[frame.number];
      if (!is_difference(chunk)) continue;
      requests.push_back(table_.contents.request_for(chunk.start, frame.plain.data()));
      if (!base_->has(requests.back())) refuse(frame, "the base has no such tensor");
    }
    base_->read(requests);
  }

  void decode(const StoredFrame& frame) const {
    const ChunkEntry& chunk = table_.chunks[frame.number];
    try {
      decode_chunk(table_.contents.regions[chunk.start.region].dtype, {chunk.form, frame.stored, chunk.checksum},
                   frame.plain);
    } catch (const Malformed& reason) {
      refuse(frame, reason.what());
    }
  }

  [[noreturn]] void refuse(const StoredFrame& frame, const std::string& reason) const {
    const ChunkEntry& chunk = table_.chunks[frame.number];
    const std::string& name = table_.contents.regions[chunk.start.region].name;
    throw Error(CAIRN_DAMAGED,
                path() + " is damaged in chunk " + std::to_string(frame.number) +
                    (name.empty() ? "" : ", of the tensor '" + name + "'") + " (" + reason + ")" +
                    (is_difference(chunk) ? ", or its base is not the one that it was written against; restore both"
                                          : "; download or copy it again"));
  }

  Host host_;
  std::unique_ptr<Decoder> stored_;
  std::optional<Base> base_;
  Table table_;
};

}  // namespace

std::unique_ptr<Decoder> decoder(Host host, std::unique_ptr<Decoder> stored, std::optional<Base> base) {
  return std::make_unique<PlanesDecoder>(host, std::move(stored), base);
}

}  // namespace cairn::plugin::planes
