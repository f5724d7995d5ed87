#include "torch_files/tensor_reads.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "torch_files/strided_copy.h"

namespace cairn::plugin::torch_files {
namespace {

/// Shorter runs are picked out of a buffer, since each range costs the host more than copying it would.
constexpr uint64_t kShortestDirectRun = 2048;
/// Each slice of a transposed tensor spans all its storage, so the same bytes are read many times. The host leaves
/// reads of this size in the system's cache.
constexpr uint64_t kGatherBufferSize = uint64_t{4} << 20;
constexpr uint64_t kLargestPart = kGatherBufferSize / 4;

/// A whole box of a request, and a chunk that holds some of it.
struct Overlap {
  Dtype dtype;
  Chunk* chunk;
  Slice box;
  char* destination;  ///< of the box
};

bool overlaps(const Chunk& chunk, const Slice& box) {
  for (size_t d = 0; d < box.extent.size(); ++d) {
    if (chunk.offset[d] >= box.offset[d] + box.extent[d] || box.offset[d] >= chunk.offset[d] + chunk.extent[d]) {
      return false;
    }
  }
  return true;
}

StridedCopy copy_for(const Overlap& overlap) {
  const auto& [dtype, chunk, box, destination] = overlap;
  const uint64_t width = element_size(dtype);
  StridedCopy copy{chunk->view.offset * width, destination, width, std::vector<StridedCopy::Axis>(box.extent.size())};
  uint64_t to_stride = width;
  for (size_t d = box.extent.size(); d-- > 0;) {
    const int64_t low = std::max(box.offset[d], chunk->offset[d]);
    const int64_t high = std::min(box.offset[d] + box.extent[d], chunk->offset[d] + chunk->extent[d]);
    const uint64_t from_stride = chunk->view.strides[d] * width;
    copy.from += (low - chunk->offset[d]) * from_stride;
    copy.to += (low - box.offset[d]) * to_stride;
    copy.axes[d] = {static_cast<uint64_t>(high - low), from_stride, to_stride};
    to_stride *= box.extent[d];
  }
  copy.simplify();
  return copy;
}

bool is_stored_as_is(const View& view) { return !view.is_big_endian && !view.is_negated && !view.is_conjugated; }

/// Turns stored elements into the values that the view has.
void resolve(const View& view, Dtype dtype, std::span<char> bytes) {
  const bool is_complex = dtype.code == CAIRN_COMPLEX;
  const size_t width = element_size(dtype) / (is_complex ? 2 : 1);
  for (size_t i = 0; i < bytes.size() / width; ++i) {
    const std::span<char> number = bytes.subspan(i * width, width);
    if (view.is_big_endian) std::ranges::reverse(number);
    const bool is_imaginary = is_complex && i % 2 == 1;
    if (view.is_negated != (view.is_conjugated && is_imaginary)) number.back() ^= static_cast<char>(0x80);
  }
}

/// Reads the spans of copies into a buffer, as many at a time as fit, and picks the elements out of that.
class Gatherer {
 public:
  Gatherer(Host host, const Source& source, Unverified& unverified)
      : host_(host), source_(source), unverified_(unverified) {}

  void add(const Overlap& overlap, const StridedCopy& copy) {
    copy.cut(kLargestPart, [&](const StridedCopy& part) {
      if (used_ + part.span() > kGatherBufferSize) flush();
      parts_.push_back({&overlap, part, used_});
      used_ += part.span();
    });
  }

  void flush() {
    if (parts_.empty()) return;
    buffer_.resize(std::max<uint64_t>(buffer_.size(), used_));
    std::vector<StorageRange> ranges;
    ranges.reserve(parts_.size());
    for (const auto& [overlap, copy, place] : parts_) {
      ranges.push_back({overlap->chunk->view.storage.get(), copy.from, copy.span(), buffer_.data() + place});
    }
    read_ranges(host_, source_, std::move(ranges), unverified_);
    host_.parallel_for(parts_.size(), [&](uint64_t i) {
      const auto& [overlap, copy, place] = parts_[i];
      const View& view = overlap->chunk->view;
      if (!is_stored_as_is(view)) resolve(view, overlap->dtype, {buffer_.data() + place, copy.span()});
      copy.copy_from(buffer_.data() + place);
    });
    parts_.clear();
    used_ = 0;
  }

 private:
  struct Part {
    const Overlap* overlap;
    StridedCopy copy;
    uint64_t place;  ///< in the buffer
  };

  Host host_;
  Source source_;
  Unverified& unverified_;
  std::vector<Part> parts_;
  uint64_t used_ = 0;
  std::vector<char> buffer_;
};

void add_overlaps(StoredTensor& tensor, const Request& request, std::vector<Overlap>& found) {
  auto* destination = static_cast<char*>(request.destination);
  for (const Slice& box : boxes_of(Slice::from_abi(request.slice, tensor.shape.size()))) {
    if (!tensor.bytes.empty()) tensor.bytes.copy(destination, box.count(), box.offset[0]);
    for (Chunk& chunk : tensor.chunks) {
      if (overlaps(chunk, box)) found.push_back({tensor.dtype, &chunk, box, destination});
    }
    destination += box.count() * element_size(tensor.dtype);
  }
}

void open_chunks(Host host, const std::vector<Overlap>& found) {
  std::set<Chunk*> distinct;
  for (const Overlap& overlap : found) {
    if (overlap.chunk->open) distinct.insert(overlap.chunk);
  }
  const std::vector<Chunk*> unopened(distinct.begin(), distinct.end());
  host.parallel_for(unopened.size(), [&](uint64_t i) {
    unopened[i]->view = unopened[i]->open();
    unopened[i]->open = nullptr;
  });
}

}  // namespace

Unverified read_tensors(Host host, const Source& source, std::span<StoredTensor* const> tensors, Requests requests) {
  std::vector<Overlap> found;
  for (const Request* request : requests) add_overlaps(*tensors[request->tensor], *request, found);
  open_chunks(host, found);

  Unverified unverified;
  Gatherer gatherer(host, source, unverified);
  std::vector<StorageRange> direct;
  for (const Overlap& overlap : found) {
    const View& view = overlap.chunk->view;
    const StridedCopy copy = copy_for(overlap);
    if (is_stored_as_is(view) && (copy.axes.empty() || copy.run >= kShortestDirectRun)) {
      copy.for_each_run([&](uint64_t from, char* to) { direct.push_back({view.storage.get(), from, copy.run, to}); });
    } else {
      gatherer.add(overlap, copy);
    }
  }
  read_ranges(host, source, std::move(direct), unverified);
  gatherer.flush();
  return unverified;
}

}  // namespace cairn::plugin::torch_files
