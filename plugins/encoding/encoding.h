// How a tensor file's plain bytes are stored. Code above this line sees only plain offsets and sizes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "cairn/plugin/files.hpp"

namespace cairn::plugin {

/// Takes a file's plain bytes in order. The stored bytes do not depend on how they are divided among calls.
class Encoder {
 public:
  virtual ~Encoder() = default;
  virtual void append(Bytes plain) = 0;
  virtual void close() = 0;
};

/// Gives any of a file's plain bytes.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Of the stored file, for messages.
  virtual std::string path() const = 0;
  virtual uint64_t size() const = 0;
  /// Ranges may overlap and come in any order. One beyond the end is CAIRN_DAMAGED.
  virtual void read(std::span<const Range> ranges) const = 0;
  /// Reads into a new `room`, unless the decoder has the bytes in memory as they are.
  virtual Bytes borrow(uint64_t offset, uint64_t count, std::unique_ptr<char[]>& room) const;

  std::string bytes(uint64_t offset, uint64_t count) const;
};

std::unique_ptr<Encoder> plain_encoder(const Sink& sink, const std::string& name, uint64_t size);
std::unique_ptr<Decoder> plain_decoder(const Source& source, const std::string& name);

/// Explains a stored file that is only Git LFS's stand-in for the real one. Does nothing for any other.
void refuse_lfs_pointer(const Decoder& file);

}  // namespace cairn::plugin
