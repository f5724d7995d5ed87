#include <algorithm>
#include <optional>
#include <tuple>

#include "cairn/expected_json.hpp"
#include "cairn/small_floats.hpp"
#include "encoding/little_endian.h"
#include "json/json.h"
#include "safetensors/dtypes.h"
#include "safetensors/safetensors.h"

namespace cairn::plugin {
namespace {

[[noreturn]] void refuse_header(const std::string& path, const std::string& reason) {
  throw Error(CAIRN_DAMAGED, path + " " + reason + "; download or copy it again, or use another checkpoint");
}

[[noreturn]] void refuse_tensor(const std::string& path, const std::string& key, const std::string& reason) {
  refuse_header(path, "has a bad header: the tensor '" + key + "' " + reason);
}

[[noreturn]] void refuse_truncated(const Decoder& file, uint64_t needed) {
  refuse_header(file.path(),
                "is truncated: it has " + std::to_string(file.size()) + " bytes and needs " + std::to_string(needed));
}

std::string read_json(const Decoder& file) {
  refuse_lfs_pointer(file);
  if (file.size() < sizeof(uint64_t)) refuse_truncated(file, sizeof(uint64_t));
  const auto length = little_endian_at<uint64_t>(file.bytes(0, sizeof(uint64_t)), 0);
  if (length > kMaxJsonSize) {
    refuse_header(file.path(), "is not a safetensors file: its header would take " + std::to_string(length) +
                                   " bytes, and the limit is " + std::to_string(kMaxJsonSize));
  }
  if (length > file.size() - sizeof length) refuse_truncated(file, sizeof length + length);
  return file.bytes(sizeof length, length);
}

/// A tensor as the header describes it, not yet checked.
struct UncheckedTensor {
  std::string key;
  std::optional<std::string> dtype;
  std::optional<Shape> shape;
  std::optional<Shape> offsets;
};

/// Gathers a header's values as walk_json meets them.
struct HeaderCollector {
  std::string path;
  std::vector<UncheckedTensor> tensors;
  std::map<std::string, std::string> metadata;

  void take_metadata(const JsonPath& at, const JsonValue& value) {
    if (at.size() == 1 && (value.kind == JsonValue::kObject || value.kind == JsonValue::kNull)) return;
    if (at.size() != 2 || value.kind != JsonValue::kText) {
      refuse_header(path, "has a bad header: its metadata must map strings to strings");
    }
    metadata.emplace(at[1], value.text);
  }

  void take_tensor(const JsonPath& at, const JsonValue& value) {
    if (at.size() == 1) {
      if (value.kind != JsonValue::kObject) refuse_tensor(path, at[0], "is not an object");
      tensors.push_back({.key = at[0]});
    } else if (at[1] == "dtype") {
      if (value.kind != JsonValue::kText) refuse_tensor(path, at[0], "has a dtype that is not a string");
      tensors.back().dtype = value.text;
    } else if (at[1] == "shape") {
      take_counts(at, value, tensors.back().shape);
    } else if (at[1] == "data_offsets") {
      take_counts(at, value, tensors.back().offsets);
    }
  }

  void take_counts(const JsonPath& at, const JsonValue& value, std::optional<Shape>& counts) const {
    if (at.size() == 2 && value.kind == JsonValue::kArray) {
      counts.emplace();
    } else if (at.size() == 3 && value.kind == JsonValue::kCount) {
      if (counts->size() == kMaxDimensions) {
        refuse_tensor(path, at[0], "has more than the limit of " + std::to_string(kMaxDimensions) + " dimensions");
      }
      counts->push_back(value.count);
    } else {
      refuse_tensor(path, at[0], "has a '" + at[1] + "' that is not a list of counts");
    }
  }
};

/// Nothing unless the text is spelled as encode_header spells it. It may name a tensor twice.
std::optional<HeaderCollector> collect_as_written(std::string_view text, const std::string& path) {
  HeaderCollector header{.path = path};
  ExpectedJson json(text);
  json.expect(R"({"__metadata__":{)");
  while (json.is_as_expected() && !json.take("}")) {
    if (!header.metadata.empty()) json.expect(",");
    std::string key = json.text();
    json.expect(":");
    json.require(header.metadata.emplace(std::move(key), json.text()).second && header.metadata.size() < kMaxEntries);
  }
  while (json.take(",")) {
    UncheckedTensor& tensor = header.tensors.emplace_back(UncheckedTensor{.key = json.text()});
    json.expect(R"(:{"dtype":)");
    tensor.dtype = json.text();
    json.expect(R"(,"shape":)");
    tensor.shape = json.counts();
    json.expect(R"(,"data_offsets":)");
    tensor.offsets = json.counts();
    json.expect("}");
    json.require(tensor.key != kMetadataKey && header.tensors.size() < kMaxEntries);
  }
  json.expect("}");
  json.require(json.rest().find_first_not_of(' ') == std::string_view::npos);
  return json.is_as_expected() ? std::optional(std::move(header)) : std::nullopt;
}

HeaderCollector collect_in_any_spelling(std::string_view text, const std::string& path) {
  HeaderCollector header{.path = path};
  walk_json(text, "the header of " + path, [&](const JsonPath& at, const JsonValue& value) {
    at[0] == kMetadataKey ? header.take_metadata(at, value) : header.take_tensor(at, value);
  });
  return header;
}

Dtype parse_dtype(const std::string& path, const UncheckedTensor& tensor) {
  for (const NamedDtype& known : kSafetensorsDtypes) {
    if (known.name == *tensor.dtype) return known.dtype;
  }
  throw Error(CAIRN_INVALID, path + " stores the tensor '" + tensor.key + "' as '" + *tensor.dtype +
                                 "', a dtype that this Cairn does not know; try a newer one");
}

/// A header counts the values of a packed dtype, and Cairn its bytes.
Shape shape_in_elements(const std::string& path, const UncheckedTensor& tensor, Dtype dtype) {
  Shape shape = *tensor.shape;
  if (!is_packed(dtype)) return shape;
  const int64_t bits = value_bits(dtype);
  if (!shape.empty() && shape.back() > INT64_MAX / bits) refuse_tensor(path, tensor.key, "is impossibly large");
  if (shape.empty() || shape.back() * bits % 8 != 0) {
    throw Error(CAIRN_INVALID, path + " stores the tensor '" + tensor.key + "' as " + *tensor.dtype +
                                   json_array(shape) + ", whose rows of " + std::to_string(bits) +
                                   "-bit values do not end on a byte; save it with a last dimension that is a " +
                                   "multiple of " + (bits == 4 ? "2" : "4"));
  }
  shape.back() = shape.back() * bits / 8;
  return shape;
}

/// The result's offset counts from the start of the data, not of the file.
StoredTensor check_tensor(const std::string& path, const UncheckedTensor& tensor) {
  if (tensor.key.find('\0') != std::string::npos)
    refuse_header(path, "has a bad header: a tensor's name has a NUL in it");
  if (!tensor.dtype || !tensor.shape || !tensor.offsets || tensor.offsets->size() != 2) {
    refuse_tensor(path, tensor.key, "needs a dtype, a shape and two data_offsets");
  }
  const Dtype dtype = parse_dtype(path, tensor);
  Shape shape = shape_in_elements(path, tensor, dtype);
  const std::optional<int64_t> count = checked_element_count(shape);
  if (!count) refuse_tensor(path, tensor.key, "is impossibly large");
  const int64_t begin = tensor.offsets->front();
  if (tensor.offsets->back() - begin != *count * static_cast<int64_t>(element_size(dtype))) {
    refuse_tensor(path, tensor.key, "has data_offsets that do not match its dtype and shape");
  }
  return {dtype, std::move(shape), static_cast<uint64_t>(begin)};
}

void check_tensors_fill(const Decoder& file, uint64_t data_start, const std::vector<UncheckedTensor>& tensors) {
  // Sorted by begin and then by end, so that an empty tensor comes before another at the same offset.
  std::vector<std::tuple<int64_t, int64_t, const UncheckedTensor*>> spans;
  spans.reserve(tensors.size());
  for (const UncheckedTensor& tensor : tensors)
    spans.emplace_back(tensor.offsets->front(), tensor.offsets->back(), &tensor);
  if (!std::ranges::is_sorted(spans)) std::ranges::sort(spans);
  int64_t filled = 0;
  for (const auto& [begin, end, tensor] : spans) {
    if (begin < filled) refuse_tensor(file.path(), tensor->key, "overlaps another");
    if (begin > filled) refuse_tensor(file.path(), tensor->key, "has a hole before it");
    filled = end;
  }
  const uint64_t end = data_start + static_cast<uint64_t>(filled);
  if (file.size() < end) refuse_truncated(file, end);
  if (file.size() > end) {
    refuse_header(file.path(), "has " + std::to_string(file.size() - end) + " bytes after its last tensor");
  }
}

std::string describe(Dtype dtype, const Shape& shape) { return std::string(dtype_name(dtype)) + json_array(shape); }

}  // namespace

TensorFile::TensorFile(std::unique_ptr<Decoder> decoder) : decoder_(std::move(decoder)) {
  const std::string json = read_json(*decoder_);
  std::optional<HeaderCollector> as_written = collect_as_written(json, decoder_->path());
  HeaderCollector header = as_written ? std::move(*as_written) : collect_in_any_spelling(json, decoder_->path());

  const uint64_t data_start = sizeof(uint64_t) + json.size();
  for (const UncheckedTensor& unchecked : header.tensors) {
    StoredTensor tensor = check_tensor(header.path, unchecked);
    tensor.offset += data_start;
    tensors_.emplace_hint(tensors_.end(), unchecked.key, std::move(tensor));
  }
  if (tensors_.size() < header.tensors.size()) collect_in_any_spelling(json, header.path);  // names the repeated key
  check_tensors_fill(*decoder_, data_start, header.tensors);
  metadata_ = std::move(header.metadata);
}

const StoredTensor& TensorFile::at(const std::string& key) const {
  const auto found = tensors_.find(key);
  if (found == tensors_.end()) refuse_header(decoder_->path(), "should hold the tensor '" + key + "', but does not");
  return found->second;
}

const StoredTensor& TensorFile::at(const std::string& key, Dtype dtype, const Shape& shape) const {
  const StoredTensor& tensor = at(key);
  const Dtype in_header = has_whole_values(dtype, shape) ? dtype : Dtype{CAIRN_UINT, 8};
  if (tensor.dtype != in_header || tensor.shape != shape) {
    refuse_header(decoder_->path(), "holds the tensor '" + key + "' as " + describe(tensor.dtype, tensor.shape) +
                                        ", but the manifest says " + describe(dtype, shape));
  }
  return tensor;
}

void TensorFile::keep_only(const std::function<bool(const std::string& key)>& wanted) {
  metadata_.clear();
  std::erase_if(tensors_, [&](const auto& tensor) { return !wanted(tensor.first); });
}

}  // namespace cairn::plugin
