// An input is a compressed file. It is opened as seekable zstd and as planes, in which the table's checksum is
// first put right. A chunk's checksum is of what it decodes to, so it guards nothing that comes before.
#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <random>

#include "encoding/little_endian.h"
#include "fuzz/target.h"
#include "planes/planes.h"
#include "plugins/in_memory.h"
#include "xxh3/xxh3.h"
#include "zstd/seekable_zstd.h"

namespace cairn::fuzz {
namespace {

using namespace plugin;

/// One thread, so that the same input always takes the same path.
Host serial_host() {
  static const cairn_host table{
      .size = sizeof(cairn_host),
      .threads = 1,
      .parallel_for = [](uint64_t count, cairn_status (*task)(void*, uint64_t, cairn_message*), void* user,
                         cairn_message* message) {
        cairn_status status = CAIRN_OK;
        for (uint64_t i = 0; i < count && status == CAIRN_OK; ++i) status = task(user, i, message);
        return status;
      }};
  return Host(table);
}

/// A base whose tensors are all zeros, and which lacks the one named "new".
Base zeros() {
  static const cairn_base table{
      sizeof(cairn_base), nullptr,
      [](void*, const BaseRequest* tensor) -> uint32_t { return std::string_view(tensor->name) == "new" ? 0 : 1; },
      [](void*, const BaseRequest* const* requests, uint64_t count, cairn_message*) -> cairn_status {
        for (const BaseRequest* request : std::span(requests, count)) {
          const Shape shape(request->shape, request->shape + request->dimensions);
          require(request->begin >= 0 && request->end <= element_count(shape), "a base is asked for what it may have");
          std::memset(request->destination, 0, (request->end - request->begin) * element_size(request->dtype));
        }
        return CAIRN_OK;
      }};
  return Base(table);
}

/// Reads both ends of the file, and then a part of its start, which takes another path.
void check_reading(const Decoder& file) {
  const uint64_t count = std::min<uint64_t>(file.size(), uint64_t{1} << 18);
  const std::string start = file.bytes(0, count);
  require(file.bytes(count / 3, count / 2) == start.substr(count / 3, count / 2), "a part reads as in the whole");
  if (count < file.size()) file.bytes(file.size() - count, count);
}

std::string with_table_checksum(std::string bytes) {
  // A planes file ends in its table, the table's size and checksum, and a signature.
  constexpr size_t kFooter = 24;
  if (bytes.size() < kFooter) return bytes;
  const size_t end = bytes.size() - kFooter;
  const auto size = little_endian_at<uint64_t>(bytes, end);
  if (size > end) return bytes;
  std::string sum;
  append_little_endian(sum, Xxh3::of(&bytes[end - size], size));
  return bytes.replace(end + sizeof size, sum.size(), sum);
}

/// Bytes of which one in `every` is spread evenly over `values` neighbouring values, and the rest are zero.
std::string uneven_bytes(size_t count, unsigned values, unsigned every, unsigned seed) {
  std::mt19937 random(seed);
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() % every == 0 ? 1 + (random() % values) : 0);
  return bytes;
}

/// Elements whose top 9 bits are as in trained weights, and whose other bits are zero so that the seed is small.
std::string weights(Dtype dtype, size_t count, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, 0.02F);
  std::string bytes;
  for (size_t i = 0; i < count; ++i) {
    const float value = normal(random);
    const auto bits = std::bit_cast<uint32_t>(value);
    const auto half = std::bit_cast<uint32_t>(value * 0x1p-112F);
    const uint32_t high = dtype == kFloat16 ? ((bits >> 16) & 0x8000) | ((half >> 13) & 0x7F80) : bits >> 23 << 7;
    if (dtype == kFloat32) append_little_endian<uint16_t>(bytes, 0);
    append_little_endian(bytes, static_cast<uint16_t>(high));
  }
  return bytes;
}

std::string encoded(const std::function<std::unique_ptr<Encoder>(std::unique_ptr<Encoder>)>& wrap, Bytes plain) {
  std::string stored;
  const auto encoder = wrap(std::make_unique<MemoryEncoder>(stored));
  encoder->append(plain);
  encoder->close();
  return stored;
}

std::string as_planes(Dtype dtype, Bytes plain) {
  const planes::Contents contents{"m", {{"w", dtype, {1, std::ssize(plain) / (dtype.bits / 8)}}}};
  return encoded([&](auto file) { return planes::encoder(serial_host(), std::move(file), contents, zeros(), 1); },
                 plain);
}

}  // namespace

std::vector<std::string> seeds() {
  const auto zstd = [](auto file) { return zstd_encoder(serial_host(), std::move(file), 1); };
  std::vector<std::string> files{encoded(zstd, uneven_bytes(200, 4, 2, 0)),
                                 encoded(zstd, std::string(kZstdFrameSize + 1, 'x')),
                                 as_planes({CAIRN_INT, 64}, uneven_bytes(256, 9, 8, 0)),
                                 as_planes(kBfloat16, std::string((2 * planes::kPlaneSize) + 2, 'x'))};
  for (const Dtype dtype : {kBfloat16, kFloat16, kFloat32}) {
    for (const size_t count : {3, 1100}) files.push_back(as_planes(dtype, weights(dtype, count, 0)));
    for (const unsigned every : {1, 40}) files.push_back(as_planes(dtype, uneven_bytes(4400, 3, every, 0)));
  }
  // Only a long plane is coded as groups.
  files.push_back(as_planes(kFloat16, weights(kFloat16, size_t{1} << 15, 0)));
  return files;
}

void run(std::string_view input) {
  plugin_accepts([&] { check_reading(*zstd_decoder(serial_host(), std::make_unique<MemoryDecoder>(input))); });
  const std::string repaired = with_table_checksum(std::string(input));
  plugin_accepts(
      [&] { check_reading(*planes::decoder(serial_host(), std::make_unique<MemoryDecoder>(repaired), zeros())); });
}

}  // namespace cairn::fuzz
