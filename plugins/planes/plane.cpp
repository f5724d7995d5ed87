#include "planes/plane.h"

#include <algorithm>
#include <utility>

#include "planes/grouping.h"
#include "planes/sample.h"

namespace cairn::plugin::planes {
namespace {

// A plane's first byte is its coding, numbered by how many bits each value takes before zstd sees it.
constexpr uint8_t kConstant = 0;
// Huffman codes take at least a bit. Eight flags to a symbol get below that, where one value dominates.
constexpr uint8_t kFlags = 1;
// Two exponents to a symbol halve the Huffman coder's work, and its loss from codes of whole bits.
constexpr uint8_t kNibbles = 4;
constexpr uint8_t kGrouped = 7;
constexpr uint8_t kBytes = 8;

// Fewer than the 15 that fit: zstd's codes have at most 11 bits, so each very rare pair costs the common ones.
constexpr uint8_t kNibbleWindow = 11;

constexpr size_t kSampleSize = 1024;
// Ranking values takes a larger sample than finding the common ones, and only a large plane is worth the groups' list.
constexpr size_t kGroupingSampleSize = 8192;
constexpr size_t kMinGroupedCount = 4 * kGroupingSampleSize;

size_t padded(size_t count) { return (count + kPadding - 1) / kPadding * kPadding; }
size_t places_size(size_t count) { return padded(count) * 3 / 8; }

void pad(PlaneBuffer& plane, size_t count, uint8_t value) {
  std::fill(plane.data() + count, plane.data() + padded(count), value);
}

}  // namespace

void PlaneWriter::write(PlaneBuffer& plane, size_t count, Output& output) {
  const Values values(plane.data(), count);
  if (std::equal(values.begin() + 1, values.end(), values.begin())) {
    output.number(kConstant);
    output.number(values.front());
    return;
  }
  if (count >= kSampleSize) {
    const Sample sample(values, kSampleSize);
    if (sample.is_noise()) {
      output.number(kBytes);
      return write_raw(values, output);
    }
    const Window common = sample.fullest_window(1);
    if (sample.share(common) >= 0.5 && write_flags(plane, count, common.lowest, output)) return;
    const Window near = sample.fullest_window(kNibbleWindow);
    if (sample.share(near) >= 0.97 && write_nibbles(plane, count, near, output)) return;
  }
  if (count >= kMinGroupedCount) {
    const std::optional<Groups> groups = choose_groups(Sample(values, kGroupingSampleSize));
    if (groups && write_grouped(plane, count, *groups, output)) return;
  }
  output.number(kBytes);
  write_huffman(values, output);
}

// The limits on escapes keep a plane within kPlaneOverhead, however much its sample has misled.

bool PlaneWriter::write_flags(PlaneBuffer& plane, size_t count, uint8_t common, Output& output) {
  pad(plane, count, common);
  const Values escapes = find_escapes(plane, plane, count, {common, 1});
  if (escapes.size() > count * 3 / 4) return false;
  output.number(kFlags);
  output.number(common);
  write_codes(plane, count, {common, 1}, 1, escapes, output);
  return true;
}

bool PlaneWriter::write_nibbles(PlaneBuffer& plane, size_t count, Window window, Output& output) {
  pad(plane, count, window.lowest);
  const Values escapes = find_escapes(plane, plane, count, window);
  if (escapes.size() > count / 8) return false;
  output.number(kNibbles);
  output.number(window.lowest);
  write_codes(plane, count, window, 4, escapes, output);
  return true;
}

bool PlaneWriter::write_grouped(PlaneBuffer& plane, size_t count, const Groups& groups, Output& output) {
  pad(plane, count, groups.evens.front());
  group(plane.data(), padded(count), groups, keys_.data(), places_.data());
  const Values escapes = find_escapes(plane, keys_, count, {0, Groups::kCount});
  if (escapes.size() > count / 16) return false;
  output.number(kGrouped);
  output.number(groups.marker);
  output.bytes(groups.evens);
  output.bytes({places_.data(), places_size(count)});
  write_codes(keys_, count, {0, Groups::kCount}, 4, escapes, output);
  return true;
}

Values PlaneWriter::find_escapes(const PlaneBuffer& plane, const PlaneBuffer& keys, size_t count, Window window) {
  return {escapes_.data(), gather_escapes(plane.data(), keys.data(), padded(count), window, escapes_.data())};
}

void PlaneWriter::write_codes(const PlaneBuffer& keys, size_t count, Window window, unsigned bits, Values escapes,
                              Output& output) {
  pack_codes(keys.data(), padded(count), window, bits, codes_.data());
  const Values codes(codes_.data(), padded(count) * bits / 8);
  output.number(static_cast<uint32_t>(escapes.size()));
  // Flags do have runs: masks, and the rows of an embedding that training has not touched.
  bits == 1 ? write_matched(codes, 1, output) : write_huffman(codes, output);
  write_huffman(escapes, output);
}

void PlaneReader::open(Input& input, size_t count) {
  coding_ = input.number<uint8_t>();
  escapes_ = {};
  if (coding_ == kBytes) {
    codes_ = read_strand(input, count, codes_buffer_.data());
  } else if (coding_ == kConstant) {
    std::fill_n(tile_.data(), kTileSize, input.number<uint8_t>());
  } else if (coding_ == kFlags || coding_ == kNibbles) {
    lowest_ = input.number<uint8_t>();
    marker_ = static_cast<uint8_t>(lowest_ + (1U << code_bits()) - 1);
    read_codes(input, count);
  } else if (coding_ == kGrouped) {
    Groups groups{.marker = input.number<uint8_t>()};
    for (uint8_t& even : groups.evens) even = input.number<uint8_t>();
    marker_ = groups.marker;
    evens_ = EvensByPlace(groups);
    places_ = reinterpret_cast<const uint8_t*>(input.bytes(places_size(count)).data());
    read_codes(input, count);
  } else {
    throw Malformed("a plane has an unknown coding");
  }
}

unsigned PlaneReader::code_bits() const { return coding_ == kFlags ? 1 : 4; }

void PlaneReader::read_codes(Input& input, size_t count) {
  const auto escape_count = input.number<uint32_t>();
  if (escape_count > count) throw Malformed("a plane has more escapes than values");
  codes_ = read_strand(input, padded(count) * code_bits() / 8, codes_buffer_.data());
  escapes_ = {read_strand(input, escape_count, escapes_buffer_.data()), escape_count};
}

const uint8_t* PlaneReader::next_tile(size_t count) {
  if (coding_ == kConstant) return tile_.data();
  if (coding_ == kBytes) return std::exchange(codes_, codes_ + count);

  const uint8_t* codes = std::exchange(codes_, codes_ + (padded(count) * code_bits() / 8));
  if (coding_ == kGrouped) {
    ungroup(codes, std::exchange(places_, places_ + places_size(count)), padded(count), evens_, tile_.data());
  } else {
    unpack_codes(codes, padded(count), lowest_, code_bits(), tile_.data());
  }
  const size_t needed = scatter_escapes(escapes_.data(), escapes_.size(), marker_, tile_.data(), padded(count));
  if (needed > escapes_.size()) throw Malformed("a plane has too few escapes");
  escapes_ = escapes_.subspan(needed);
  return tile_.data();
}

void PlaneReader::close() const {
  if (!escapes_.empty()) throw Malformed("a plane has escapes left over");
}

}  // namespace cairn::plugin::planes
