#include "planes/table.h"

#include "cairn/limits.hpp"
#include "xxh3/xxh3.h"

namespace cairn::plugin::planes {
namespace {

// The table's size and checksum, and the signature.
constexpr uint64_t kFooterSize = (2 * sizeof(uint64_t)) + kSignature.size();
// Enough for kMaxPlainSize of bf16.
constexpr uint64_t kMaxTableSize = uint64_t{64} << 20;

void append_text(std::string& bytes, const std::string& text) {
  append_little_endian(bytes, static_cast<uint32_t>(text.size()));
  bytes += text;
}

std::string read_text(Input& input) { return std::string(input.bytes(input.number<uint32_t>())); }

void append_region(std::string& bytes, const Region& region) {
  append_text(bytes, region.name);
  append_little_endian(bytes, region.dtype.code);
  append_little_endian(bytes, region.dtype.bits);
  append_little_endian(bytes, static_cast<uint8_t>(region.shape.size()));
  for (const int64_t extent : region.shape) append_little_endian(bytes, static_cast<uint64_t>(extent));
}

Region read_region(Input& input) {
  Region region{.name = read_text(input)};
  region.dtype.code = input.number<uint16_t>();
  region.dtype.bits = input.number<uint16_t>();
  if (dtype_name(region.dtype).empty()) throw Malformed("a tensor has an unknown dtype");
  const size_t dimensions = input.number<uint8_t>();
  if (dimensions > kMaxDimensions) throw Malformed("a tensor has too many dimensions");
  for (size_t i = 0; i < dimensions; ++i) region.shape.push_back(static_cast<int64_t>(input.number<uint64_t>()));
  if (!checked_element_count(region.shape)) throw Malformed("a tensor is impossibly large");
  return region;
}

/// Nothing is reserved by a count that the table claims: each entry is kept only once it has been read.
Table parse(Input input) {
  Table table;
  table.contents.model = read_text(input);
  const auto region_count = input.number<uint32_t>();
  if (region_count > kMaxEntries)
    throw Malformed("it lists more than the limit of " + std::to_string(kMaxEntries) + " tensors");
  uint64_t plain_size = 0;
  for (size_t i = 0; i < region_count; ++i) {
    plain_size += table.contents.regions.emplace_back(read_region(input)).byte_count();
    if (plain_size > kMaxPlainSize) throw Malformed("it would decompress to more than the limit of 1 TiB");
  }

  for (size_t i = 0; i < region_count; ++i) {
    const Region& region = table.contents.regions[i];
    for (uint64_t offset = 0; offset < region.byte_count(); offset += region.chunk_size(offset)) {
      const auto stored_size = input.number<uint32_t>();
      const auto form = static_cast<Form>(input.number<uint8_t>());
      if (stored_size > max_stored_size(region.chunk_size(offset))) throw Malformed("a chunk is too large");
      if (form != Form::whole && form != Form::difference) throw Malformed("a chunk has an unknown form");
      table.add_chunk({{i, offset}, form, input.number<uint64_t>()}, stored_size);
    }
  }
  input.expect_end();
  return table;
}

void check_signature(const Decoder& stored) {
  const std::string start = stored.bytes(0, std::min<uint64_t>(stored.size(), kSignature.size()));
  if (kSignature.starts_with(start)) return;
  refuse_lfs_pointer(stored);
  if (start.starts_with(kSignature.substr(0, kSignature.size() - 1))) {
    throw Error(CAIRN_INVALID, stored.path() + " is in another version of the planes format; use a newer Cairn");
  }
  throw Error(CAIRN_DAMAGED, stored.path() + " is not a planes file; download or copy it again");
}

std::string read_footer(const Decoder& stored) {
  if (stored.size() >= kSignature.size() + kFooterSize) {
    std::string footer = stored.bytes(stored.size() - kFooterSize, kFooterSize);
    if (footer.ends_with(kSignature)) return footer;
  }
  throw Error(CAIRN_DAMAGED, stored.path() + " is truncated: it does not end in a table; download or copy it again");
}

}  // namespace

Table Table::read(const Decoder& stored) try {
  check_signature(stored);
  const std::string footer = read_footer(stored);
  const auto size = little_endian_at<uint64_t>(footer, 0);
  const uint64_t end = stored.size() - kFooterSize;
  if (size > std::min(kMaxTableSize, end - kSignature.size())) throw Malformed("it is too large");

  const std::string bytes = stored.bytes(end - size, size);
  if (Xxh3::of(bytes.data(), size) != little_endian_at<uint64_t>(footer, sizeof size)) {
    throw Malformed("its checksum does not match");
  }
  Table table = parse(Input(bytes));
  if (table.index.stored_start(table.chunks.size()) != end - size) throw Malformed("its chunks do not fill the file");
  return table;
} catch (const Malformed& reason) {
  throw Error(CAIRN_DAMAGED, stored.path() + " has a bad table: " + reason.what() + "; download or copy it again");
}

std::string Table::encode() const {
  index.check_not_too_large();
  std::string bytes;
  append_text(bytes, contents.model);
  append_little_endian(bytes, static_cast<uint32_t>(contents.regions.size()));
  for (const Region& region : contents.regions) append_region(bytes, region);
  for (size_t i = 0; i < chunks.size(); ++i) {
    append_little_endian(bytes, static_cast<uint32_t>(index.stored_size(i)));
    append_little_endian(bytes, static_cast<uint8_t>(chunks[i].form));
    append_little_endian(bytes, chunks[i].checksum);
  }

  const uint64_t size = bytes.size();
  if (size > kMaxTableSize) throw Error(CAIRN_INVALID, "a file is too large for planes; lower `max_shard_size`");
  append_little_endian(bytes, size);
  append_little_endian(bytes, Xxh3::of(bytes.data(), size));
  return bytes.append(kSignature);
}

void Table::add_chunk(const ChunkEntry& chunk, uint64_t stored_size) {
  chunks.push_back(chunk);
  index.add_frame(stored_size, contents.regions[chunk.start.region].chunk_size(chunk.start.offset));
}

}  // namespace cairn::plugin::planes
