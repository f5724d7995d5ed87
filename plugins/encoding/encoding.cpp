#include "encoding/encoding.h"

#include <utility>

namespace cairn::plugin {
namespace {

class PlainEncoder final : public Encoder {
 public:
  explicit PlainEncoder(File file) : file_(std::move(file)) {}

  void append(Bytes plain) override { file_.append(plain); }
  void close() override { file_.close(); }

 private:
  File file_;
};

class PlainDecoder final : public Decoder {
 public:
  PlainDecoder(const Source& source, const std::string& name)
      : source_(source), name_(name), size_(source.size(name)) {}

  std::string path() const override { return source_.path(name_); }
  uint64_t size() const override { return size_; }
  void read(std::span<const Range> ranges) const override { source_.read(name_, ranges); }

 private:
  Source source_;
  std::string name_;
  uint64_t size_;
};

}  // namespace

Bytes Decoder::borrow(uint64_t offset, uint64_t count, std::unique_ptr<char[]>& buffer) const {
  buffer = std::make_unique_for_overwrite<char[]>(count);
  const Range range{offset, count, buffer.get()};
  if (count > 0) read({&range, 1});
  return {buffer.get(), count};
}

std::string Decoder::bytes(uint64_t offset, uint64_t count) const {
  std::string bytes(count, '\0');
  const Range range{offset, count, bytes.data()};
  if (count > 0) read({&range, 1});
  return bytes;
}

std::unique_ptr<Encoder> plain_encoder(const Sink& sink, const std::string& name, uint64_t size) {
  return std::make_unique<PlainEncoder>(sink.create(name, size));
}

std::unique_ptr<Decoder> plain_decoder(const Source& source, const std::string& name) {
  return std::make_unique<PlainDecoder>(source, name);
}

void refuse_lfs_pointer(const Decoder& file) {
  constexpr uint64_t kMaxPointerSize = 1024;
  if (file.size() > kMaxPointerSize || !file.bytes(0, file.size()).starts_with("version https://git-lfs")) return;
  throw Error(CAIRN_INVALID, file.path() + " is a Git LFS pointer, not the weights; run `git lfs pull` in its folder");
}

}  // namespace cairn::plugin
