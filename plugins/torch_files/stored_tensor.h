// Where a tensor's elements lie in PyTorch's files.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cairn/dtype.hpp"
#include "cairn/slice.hpp"

namespace cairn::plugin::torch_files {

/// The bytes of one ZIP entry, which any number of tensors may view.
struct Storage {
  std::string file;
  std::string entry;  ///< for messages
  uint64_t size = 0;
  /// Gives `start`, which takes a read. It is null once that is known.
  std::function<uint64_t()> locate;
  uint64_t start = 0;  ///< in the file

  std::optional<uint32_t> crc;  ///< nothing if the writer left it out
  uint64_t summed = 0;          ///< `running_crc` covers the bytes before this
  uint32_t running_crc = 0;

  bool is_verified() const { return !crc || summed == size; }
  void find_start() {
    if (locate) start = locate();
    locate = nullptr;
  }
};

/// Every element lies within the storage. The offset and the strides count elements.
struct View {
  std::shared_ptr<Storage> storage;
  int64_t offset = 0;
  Shape strides;
  bool is_conjugated = false;
  bool is_negated = false;
  bool is_big_endian = false;
};

/// A box of a tensor.
struct Chunk {
  Shape offset;
  Shape extent;
  View view;
  /// Gives `view`, where that takes a read. It is null once the view is known.
  std::function<View()> open;
};

struct StoredTensor {
  Dtype dtype;
  Shape shape;
  std::vector<Chunk> chunks;  ///< they cover it exactly, and none is empty
  /// A NumPy array lies in the pickle itself, so it has these in place of chunks.
  std::string bytes;
};

}  // namespace cairn::plugin::torch_files
