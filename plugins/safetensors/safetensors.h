// The safetensors format: a little-endian u64, that many bytes of JSON, then the tensors' data.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cairn/dtype.hpp"
#include "cairn/limits.hpp"
#include "cairn/slice.hpp"
#include "encoding/encoding.h"

namespace cairn::plugin {

inline constexpr std::string_view kMetadataKey = "__metadata__";

using Metadata = std::map<std::string, std::string>;

// ---- Writing ------------------------------------------------------------------------------------

/// A tensor to be written.
struct Entry {
  std::string key;
  Dtype dtype{};
  Shape shape;
  /// Keys and values that it adds to the metadata of the file that holds it.
  std::vector<std::pair<std::string, std::string>> metadata;

  uint64_t byte_count() const { return static_cast<uint64_t>(element_count(shape)) * element_size(dtype); }
};

/// Throws CAIRN_INVALID for a tensor that the format cannot hold.
void check_storable(std::string_view key, Dtype dtype, size_t dimensions);

/// The last dimension of a packed dtype counts bytes in Cairn, and values in a header. This tells whether the bytes
/// are a whole number of values. If not, the header describes them as U8, and only a catalog can tell their dtype.
bool has_whole_values(Dtype dtype, const Shape& shape);

/// The bytes that come before the data. They are padded to a multiple of 4 KiB, and the data follows the entries'
/// order. The metadata has "format": "pt", unless `metadata` names another.
std::string encode_header(std::span<const Entry> entries, const Metadata& metadata = {});

/// The most that `metadata` adds to the size of a file.
uint64_t max_size_of_metadata(const Metadata& metadata);

/// An upper bound on a file's size. It grows as entries are added, and holds for any order of them.
class SizeBound {
 public:
  SizeBound() = default;
  explicit SizeBound(const Entry& entry);

  /// The bound for a file with the entries of both.
  SizeBound operator+(const SizeBound& other) const;

  uint64_t header() const;
  uint64_t file() const { return header() + data_; }

 private:
  uint64_t entries_ = 0;
  uint64_t text_ = 0;  // bytes of the entries' JSON, not counting their offsets
  uint64_t data_ = 0;
};

// ---- Reading ------------------------------------------------------------------------------------

struct StoredTensor {
  Dtype dtype{};
  Shape shape;
  uint64_t offset = 0;  ///< from the start of the file
};

/// A file whose header is valid: its tensors lie within it and fill it, with no overlap.
class TensorFile {
 public:
  explicit TensorFile(std::unique_ptr<Decoder> decoder);

  const Decoder& decoder() const { return *decoder_; }
  const std::map<std::string, StoredTensor>& tensors() const { return tensors_; }
  const Metadata& metadata() const { return metadata_; }

  /// Throws CAIRN_DAMAGED unless the file has this tensor.
  const StoredTensor& at(const std::string& key) const;
  /// Throws CAIRN_DAMAGED unless the file has this tensor with this dtype and shape.
  const StoredTensor& at(const std::string& key, Dtype dtype, const Shape& shape) const;

  /// Frees the metadata, and each tensor whose key is not `wanted`.
  void keep_only(const std::function<bool(const std::string& key)>& wanted);

 private:
  std::unique_ptr<Decoder> decoder_;
  std::map<std::string, StoredTensor> tensors_;
  Metadata metadata_;
};

}  // namespace cairn::plugin
