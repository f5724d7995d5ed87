#include <utility>
#include <vector>

#include "planes/planes.h"
#include "planes/table.h"

namespace cairn::plugin::planes {
namespace {

// Enough that waking the threads, and waiting for the last, take little of a batch's time.
constexpr size_t kChunksPerThread = 8;

/// Grows when it must, and is never cleared: memory that is not written to is never resident.
class Buffer {
 public:
  char* at_least(size_t size) {
    if (size > size_) bytes_ = std::make_unique_for_overwrite<char[]>(size_ = size);
    return bytes_.get();
  }

 private:
  std::unique_ptr<char[]> bytes_;
  size_t size_ = 0;
};

/// A chunk that waits to be encoded.
struct PendingChunk {
  ChunkStart start;
  Bytes plain;  ///< points into the caller's bytes during `append`, and into `copy` afterwards
  std::string copy;
  Buffer base_buffer;
  const char* base = nullptr;
};

/// A chunk that waits to be written.
struct FinishedChunk {
  ChunkEntry entry;
  Bytes stored;
  Buffer buffer;
};

/// Works in batches, and writes each while it encodes the next.
class PlanesEncoder final : public Encoder {
 public:
  PlanesEncoder(Host host, std::unique_ptr<Encoder> stored, Contents contents, std::optional<Base> base, int level)
      : host_(host),
        stored_(std::move(stored)),
        base_(base),
        level_(level),
        table_{.contents = std::move(contents)},
        waiting_(kChunksPerThread * host.threads()),
        encoding_(waiting_.size()),
        unwritten_(waiting_.size()) {
    stored_->append(kSignature);
    advance(0);
  }

  void append(Bytes plain) override {
    size_t first_borrowed = waiting_count_;
    while (!plain.empty()) {
      plain = take(plain);
      if (waiting_count_ < waiting_.size()) continue;
      encode_batch();
      first_borrowed = 0;
    }
    // The caller's bytes are valid only until this call returns. They are encoded now if there is a chunk for each
    // thread, and otherwise copied to wait for more.
    if (waiting_count_ - first_borrowed >= host_.threads()) return encode_batch();
    for (size_t i = first_borrowed; i < waiting_count_; ++i) {
      PendingChunk& chunk = waiting_[i];
      if (chunk.plain.data() != chunk.copy.data()) chunk.plain = chunk.copy.assign(chunk.plain);
    }
  }

  void close() override {
    if (next_.region != regions().size()) throw Error(CAIRN_FAILED, "a planes file got fewer bytes than it describes");
    encode_batch();
    write_unwritten();
    stored_->append(table_.encode());
    stored_->close();
  }

 private:
  const std::vector<Region>& regions() const { return table_.contents.regions; }

  /// Moves on by `count` bytes, and past any empty regions.
  void advance(uint64_t count) {
    next_.offset += count;
    while (next_.region < regions().size() && next_.offset == regions()[next_.region].byte_count()) {
      next_ = {next_.region + 1, 0};
    }
  }

  /// Takes what belongs to the next chunk, and gives the rest.
  Bytes take(Bytes plain) {
    if (next_.region == regions().size()) throw Error(CAIRN_FAILED, "a planes file got more bytes than it describes");
    const uint64_t size = regions()[next_.region].chunk_size(next_.offset);
    const Bytes taken = plain.substr(0, size - partial_.size());
    PendingChunk& chunk = waiting_[waiting_count_];
    if (taken.size() == size) {
      chunk.plain = taken;
    } else {
      if (partial_.append(taken).size() < size) return {};
      chunk.plain = chunk.copy = std::exchange(partial_, {});
    }
    chunk.start = next_;
    ++waiting_count_;
    advance(size);
    return plain.substr(taken.size());
  }

  void encode_batch() {
    if (base_) read_base();
    host_.parallel_for(waiting_count_ + 1, [&](uint64_t task) {
      task == 0 ? write_unwritten() : encode(waiting_[task - 1], encoding_[task - 1]);
    });
    std::swap(encoding_, unwritten_);
    unwritten_count_ = std::exchange(waiting_count_, 0);
  }

  void read_base() {
    std::vector<BaseRequest> requests;
    for (PendingChunk& chunk : std::span(waiting_).first(waiting_count_)) {
      char* buffer = chunk.base_buffer.at_least(chunk.plain.size());
      const BaseRequest request = table_.contents.request_for(chunk.start, buffer);
      const bool has_base = !regions()[chunk.start.region].name.empty() && base_->has(request);
      chunk.base = has_base ? buffer : nullptr;
      if (has_base) requests.push_back(request);
    }
    base_->read(requests);
  }

  void encode(const PendingChunk& chunk, FinishedChunk& result) const {
    const auto [form, stored, checksum] =
        encode_chunk(regions()[chunk.start.region].dtype, chunk.plain, chunk.base, level_,
                     result.buffer.at_least(encoding_buffer_size(chunk.plain.size())));
    result.entry = {chunk.start, form, checksum};
    result.stored = stored;
  }

  void write_unwritten() {
    for (const FinishedChunk& chunk : std::span(unwritten_).first(unwritten_count_)) {
      stored_->append(chunk.stored);
      table_.add_chunk(chunk.entry, chunk.stored.size());
    }
  }

  Host host_;
  std::unique_ptr<Encoder> stored_;
  std::optional<Base> base_;
  int level_;
  Table table_;

  ChunkStart next_;
  std::string partial_;  // the start of the chunk at next_, where a call ended inside it
  std::vector<PendingChunk> waiting_;
  size_t waiting_count_ = 0;
  std::vector<FinishedChunk> encoding_;
  std::vector<FinishedChunk> unwritten_;
  size_t unwritten_count_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> encoder(Host host, std::unique_ptr<Encoder> stored, Contents contents,
                                 std::optional<Base> base, int level) {
  return std::make_unique<PlanesEncoder>(host, std::move(stored), std::move(contents), base, level);
}

}  // namespace cairn::plugin::planes
