#include "common/planes/plane.h"

#include <algorithm>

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
constexpr uint8_t kNibbleWindow = 12;

size_t padded(size_t count) { return (count + kPadding - 1) / kPadding * kPadding; }

}  // namespace

struct PlaneCoder::Narrowing {
  uint8_t bits;
  Window window;
  size_t max_escapes;
};

void PlaneCoder::write(PlaneBuffer& plane, size_t count, Output& output) {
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

bool PlaneCoder::write_narrow(PlaneBuffer& plane, size_t count, const Narrowing& narrowing, Output& output) {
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

const uint8_t* PlaneCoder::read(Input& input, size_t count, PlaneBuffer& room) {
  const auto bits = input.number<uint8_t>();
  if (bits == kBytes) return read_stream(input, count, room.data());
  if (bits == kConstant) {
    std::fill_n(room.begin(), count, input.number<uint8_t>());
  } else if (bits == kFlags || bits == kNibbles) {
    read_narrow(input, count, bits, room);
  } else {
    throw Malformed("a plane has an unknown coding");
  }
  return room.data();
}

void PlaneCoder::read_narrow(Input& input, size_t count, unsigned bits, PlaneBuffer& room) {
  const auto lowest = input.number<uint8_t>();
  const auto escape_count = input.number<uint32_t>();
  if (escape_count > count) throw Malformed("a plane has more escapes than values");
  unpack_codes(read_stream(input, padded(count) * bits / 8, codes_.data()), padded(count), lowest, bits, room.data());
  const uint8_t* escapes = read_stream(input, escape_count, escapes_.data());
  const auto marker = static_cast<uint8_t>(lowest + (1U << bits) - 1);
  if (!scatter_escapes(escapes, escape_count, marker, room.data(), padded(count))) {
    throw Malformed("a plane's escapes do not match its codes");
  }
}

}  // namespace cairn::plugin::planes
