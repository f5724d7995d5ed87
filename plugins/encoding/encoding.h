// Writes and reads a tensor file that may be compressed. Its "plain" bytes are the uncompressed ones, and its "stored"
// bytes are those on disk. Code that uses these interfaces sees only plain offsets and sizes.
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

  /// The stored file's path, for messages.
  virtual std::string path() const = 0;
  virtual uint64_t size() const = 0;
  /// Ranges may overlap and come in any order. One beyond the end is CAIRN_DAMAGED.
  virtual void read(std::span<const Range> ranges) const = 0;
  /// Allocates `buffer` and reads into it. A decoder that has the bytes in memory may return those instead.
  virtual Bytes borrow(uint64_t offset, uint64_t count, std::unique_ptr<char[]>& buffer) const;

  std::string bytes(uint64_t offset, uint64_t count) const;
};

std::unique_ptr<Encoder> plain_encoder(const Sink& sink, const std::string& name, uint64_t size);
std::unique_ptr<Decoder> plain_decoder(const Source& source, const std::string& name);

/// Throws if the stored file is a Git LFS pointer, and says how to get the real one.
void refuse_lfs_pointer(const Decoder& file);

}  // namespace cairn::plugin
