// Stored files and a base that lie in memory, for running the codecs with no storage under them.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "cairn/plugin/base.hpp"
#include "encoding/encoding.h"

namespace cairn::plugin {

class MemoryEncoder final : public Encoder {
 public:
  explicit MemoryEncoder(std::string& bytes) : bytes_(&bytes) {}

  void append(Bytes plain) override { bytes_->append(plain); }
  void close() override {}

 private:
  std::string* bytes_;
};

/// Lends copies, as a file does, so that AddressSanitizer sees a read past what was borrowed.
class MemoryDecoder : public Decoder {
 public:
  explicit MemoryDecoder(Bytes bytes) : bytes_(bytes) {}

  std::string path() const override { return "memory"; }
  uint64_t size() const override { return bytes_.size(); }

  void read(std::span<const Range> ranges) const override {
    for (const Range& range : ranges) {
      if (bytes_.copy(static_cast<char*>(range.destination), range.count, range.offset) != range.count) {
        throw Error(CAIRN_FAILED, "a read went past the end");
      }
    }
  }

 protected:
  Bytes bytes_;
};

/// Tensors by name, already in the dtype that will be asked for.
class MemoryBase {
 public:
  using Tensors = std::map<std::string, Bytes>;

  explicit MemoryBase(Tensors tensors) : tensors_(std::move(tensors)) {}
  MemoryBase(const MemoryBase&) = delete;

  Base get() const { return Base(abi_); }

 private:
  static uint32_t has(void* tensors, const BaseRequest* request) {
    return static_cast<Tensors*>(tensors)->contains(request->name) ? 1 : 0;
  }

  static cairn_status read(void* tensors, const BaseRequest* const* requests, uint64_t count, cairn_message* message) {
    return detail::guard(message, [&] {
      for (const BaseRequest* request : std::span(requests, count)) {
        const uint64_t width = element_size(request->dtype);
        const Bytes tensor = static_cast<Tensors*>(tensors)->at(request->name);
        tensor.copy(static_cast<char*>(request->destination), (request->end - request->begin) * width,
                    request->begin * width);
      }
    });
  }

  Tensors tensors_;
  cairn_base abi_{sizeof(cairn_base), &tensors_, has, read};
};

}  // namespace cairn::plugin
