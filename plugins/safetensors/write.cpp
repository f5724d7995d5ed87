#include <algorithm>

#include "cairn/small_floats.hpp"
#include "encoding/little_endian.h"
#include "json/json.h"
#include "safetensors/dtypes.h"
#include "safetensors/safetensors.h"

namespace cairn::plugin {
namespace {

// A page, so that the data can be mapped or read with direct I/O.
constexpr uint64_t kDataAlignment = 4096;

// A header is kOpening, the metadata's members, "}", the entries, and "}". Each member and entry starts with a comma.
constexpr std::string_view kOpening = R"({"__metadata__":{"format":"pt")";
constexpr uint64_t kFixedSize = sizeof(uint64_t) + kOpening.size() + 2;

uint64_t padded(uint64_t size) { return (size + kDataAlignment - 1) / kDataAlignment * kDataAlignment; }

/// Empty for a dtype that the format lacks.
std::string_view stored_name(Dtype dtype) {
  for (const NamedDtype& known : kSafetensorsDtypes) {
    if (known.dtype == dtype) return known.name;
  }
  return {};
}

void append_metadata_member(std::string& json, std::string_view key, std::string_view value) {
  append_json_string(json += ',', key);
  append_json_string(json += ':', value);
}

void append_metadata(std::string& json, const Entry& entry) {
  for (const auto& [key, value] : entry.metadata) append_metadata_member(json, key, value);
}

std::string opening_with(const Metadata& metadata) {
  const auto format = metadata.find("format");
  std::string json(kOpening);
  if (format != metadata.end()) json.replace(json.rfind(':') + 1, std::string::npos, json_string(format->second));
  for (const auto& [key, value] : metadata) {
    if (key != "format") append_metadata_member(json, key, value);
  }
  return json;
}

Shape shape_in_values(const Entry& entry) {
  Shape shape = entry.shape;
  shape.back() = shape.back() * 8 / value_bits(entry.dtype);
  return shape;
}

void append_entry(std::string& json, const Entry& entry, std::string_view begin, std::string_view end) {
  append_json_string(json += ',', entry.key);
  const bool is_typed = has_whole_values(entry.dtype, entry.shape);
  json.append(R"(:{"dtype":")").append(is_typed ? stored_name(entry.dtype) : "U8");
  json.append(R"(","shape":)");
  json.append(is_typed && is_packed(entry.dtype) ? json_array(shape_in_values(entry)) : json_array(entry.shape));
  json.append(R"(,"data_offsets":[)").append(begin).append(",").append(end).append("]}");
}

}  // namespace

void check_storable(std::string_view key, Dtype dtype, size_t dimensions) {
  const auto refuse = [&](const std::string& reason) {
    throw Error(CAIRN_INVALID, "safetensors cannot hold the tensor " + json_string(key) + reason);
  };
  const bool is_ascii = std::ranges::all_of(key, [](unsigned char c) { return c < 0x80; });
  if (!is_ascii) json_string(key);  // throws unless it is UTF-8
  if (key == kMetadataKey) refuse(", as the format reserves that name; rename it");
  if (stored_name(dtype).empty()) refuse(", as it has no such dtype; convert it");
  if (dimensions > kMaxDimensions)
    refuse(" of more than " + std::to_string(kMaxDimensions) + " dimensions; reshape it");
}

bool has_whole_values(Dtype dtype, const Shape& shape) {
  if (!is_packed(dtype)) return true;
  return !shape.empty() && shape.back() <= INT64_MAX / 8 && shape.back() * 8 % value_bits(dtype) == 0;
}

std::string encode_header(std::span<const Entry> entries, const Metadata& metadata) {
  std::string json = opening_with(metadata);
  for (const Entry& entry : entries) append_metadata(json, entry);
  json += '}';
  uint64_t offset = 0;
  for (const Entry& entry : entries) {
    const uint64_t end = offset + entry.byte_count();
    append_entry(json, entry, std::to_string(offset), std::to_string(end));
    offset = end;
  }
  json += '}';
  json.resize(padded(sizeof(uint64_t) + json.size()) - sizeof(uint64_t), ' ');
  const bool has_long_shape =
      std::ranges::any_of(entries, [](const Entry& entry) { return entry.shape.size() > kMaxDimensions; });
  check_readable(json, has_long_shape ? Nesting::unknown : Nesting::within_limits);

  std::string header;
  append_little_endian<uint64_t>(header, json.size());
  return header + json;
}

uint64_t max_size_of_metadata(const Metadata& metadata) {
  return metadata.empty() ? 0 : padded(opening_with(metadata).size());
}

SizeBound::SizeBound(const Entry& entry) : entries_(1), data_(entry.byte_count()) {
  constexpr size_t kUsualSize = 256;
  std::string json;
  json.reserve(kUsualSize);
  append_metadata(json, entry);
  append_entry(json, entry, "", "");
  text_ = json.size();
}

SizeBound SizeBound::operator+(const SizeBound& other) const {
  SizeBound sum = *this;
  sum.entries_ += other.entries_;
  sum.text_ += other.text_;
  sum.data_ += other.data_;
  return sum;
}

uint64_t SizeBound::header() const {
  // No offset has more digits than the size of all the data.
  return padded(kFixedSize + text_ + (2 * entries_ * std::to_string(data_).size()));
}

}  // namespace cairn::plugin
