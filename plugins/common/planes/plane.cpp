#include "common/planes/plane.h"

#include <algorithm>
#include <utility>

#include "common/planes/kernels.h"
#include "common/planes/sample.h"

namespace cairn::plugin::planes {
namespace {

// A plane's first byte is how many bits each value takes before zstd sees it.
constexpr uint8_t kConstant = 0;
// Huffman codes take at least a bit. Eight flags to a symbol get below that, where one value dominates.
constexpr uint8_t kFlags = 1;
// Two exponents to a symbol halve the Huffman coder's work, and its loss from codes of whole bits.
constexpr uint8_t kNibbles = 4;
constexpr uint8_t kBytes = 8;

// Fewer than the 15 that fit: zstd's codes have at most 11 bits, so each very rare pair costs the common ones.
constexpr uint8_t kNibbleWindow = 11;

size_t padded(size_t count) { return (count + kPadding - 1) / kPadding * kPadding; }

}  // namespace

struct PlaneWriter::Narrowing {
  uint8_t bits;
  Window window;
  size_t max_escapes;
};

void PlaneWriter::write(PlaneBuffer& plane, size_t count, Output& output) {
  const Values values(plane.data(), count);
  if (std::equal(values.begin() + 1, values.end(), values.begin())) {
    output.number(kConstant);
    output.number(values.front());
    return;
  }
  bool is_noise = false;
  if (count >= Sample::kSize) {
    const Sample sample(values);
    is_noise = sample.is_noise();
    if (!is_noise) {
      const Window common = sample.fullest_window(1);
      if (sample.share(common) >= 0.5 && write_narrow(plane, count, {kFlags, common, count * 3 / 4}, output)) return;
      const Window near = sample.fullest_window(kNibbleWindow);
      if (sample.share(near) >= 0.97 && write_narrow(plane, count, {kNibbles, near, count / 8}, output)) return;
    }
  }
  output.number(kBytes);
  is_noise ? write_raw(values, output) : write_huffman(values, output);
}

bool PlaneWriter::write_narrow(PlaneBuffer& plane, size_t count, const Narrowing& narrowing, Output& output) {
  const auto [bits, window, max_escapes] = narrowing;
  std::fill(plane.begin() + count, plane.begin() + padded(count), window.lowest);
  const Values escapes(escapes_.data(), gather_escapes(plane.data(), padded(count), window, escapes_.data()));
  if (escapes.size() > max_escapes) return false;
  pack_codes(plane.data(), padded(count), window, bits, codes_.data());
  const Values codes(codes_.data(), padded(count) * bits / 8);

  output.number(bits);
  output.number(window.lowest);
  output.number(static_cast<uint32_t>(escapes.size()));
  // Flags do have runs: masks, and the rows of an embedding that training has not touched.
  bits == kFlags ? write_matched(codes, 1, output) : write_huffman(codes, output);
  write_huffman(escapes, output);
  return true;
}

void PlaneReader::open(Input& input, size_t count) {
  bits_ = input.number<uint8_t>();
  escapes_ = {};
  if (bits_ == kBytes) {
    codes_ = read_stream(input, count, codes_room_.data());
  } else if (bits_ == kConstant) {
    tile_.fill(input.number<uint8_t>());
  } else if (bits_ == kFlags || bits_ == kNibbles) {
    lowest_ = input.number<uint8_t>();
    const auto escape_count = input.number<uint32_t>();
    if (escape_count > count) throw Malformed("a plane has more escapes than values");
    codes_ = read_stream(input, padded(count) * bits_ / 8, codes_room_.data());
    escapes_ = {read_stream(input, escape_count, escapes_room_.data()), escape_count};
  } else {
    throw Malformed("a plane has an unknown coding");
  }
}

const uint8_t* PlaneReader::next_tile(size_t count) {
  if (bits_ == kConstant) return tile_.data();
  if (bits_ == kBytes) return std::exchange(codes_, codes_ + count);

  unpack_codes(codes_, padded(count), lowest_, bits_, tile_.data());
  codes_ += padded(count) * bits_ / 8;
  const auto marker = static_cast<uint8_t>(lowest_ + (1U << bits_) - 1);
  const size_t needed = scatter_escapes(escapes_.data(), escapes_.size(), marker, tile_.data(), padded(count));
  if (needed > escapes_.size()) throw Malformed("a plane has too few escapes");
  escapes_ = escapes_.subspan(needed);
  return tile_.data();
}

void PlaneReader::close() const {
  if (!escapes_.empty()) throw Malformed("a plane has escapes left over");
}

}  // namespace cairn::plugin::planes
