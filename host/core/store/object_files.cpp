#include "store/object_files.h"

#include <algorithm>
#include <utility>

#include "base/activity.h"
#include "base/fail.h"
#include "store/blocks.h"

namespace cairn {
namespace {

/// Refuses every call. Each kind of object allows some.
class ObjectFile : public File {
 public:
  ObjectFile(Bucket& bucket, Path path) : bucket_(bucket), path_(std::move(path)) {}

  size_t read(uint64_t /*offset*/, std::span<std::byte> /*bytes*/) override { refuse(); }
  void write(uint64_t /*offset*/, std::span<const std::byte> /*bytes*/) override { refuse(); }
  void reserve(uint64_t /*size*/) override { refuse(); }
  void truncate(uint64_t /*size*/) override { refuse(); }
  void sync() override { refuse(); }

 protected:
  [[noreturn]] void refuse() const {
    fail(Kind::failed, "{} is an object, which is either read or written once from front to back", path_.string());
  }

  Bucket& bucket_;
  Path path_;
};

class ObjectReader final : public ObjectFile {
 public:
  using ObjectFile::ObjectFile;

  size_t read(uint64_t offset, std::span<std::byte> bytes) override {
    const std::optional<Bucket::Object> object = bucket_.read(path_, offset, bytes);
    if (!object) fail(Kind::io, "cannot read {}: there is no such object", path_.string());
    ++activity();
    return std::min<uint64_t>(bytes.size(), object->size - std::min(offset, object->size));
  }
};

/// Keeps a small object in memory, since it then takes one request where an upload takes three.
class ObjectWriter final : public ObjectFile {
 public:
  using ObjectFile::ObjectFile;

  void reserve(uint64_t size) override { expected_size_ = size; }

  void write(uint64_t offset, std::span<const std::byte> bytes) override {
    if (offset != size_) refuse();
    size_ += bytes.size();
    if (!upload_ && std::max(size_, expected_size_) > kChunkSize) {
      upload_ = bucket_.upload(path_, expected_size_);
      const std::string start = std::exchange(small_, {});
      upload_->append(std::as_bytes(std::span(start)));
    }
    if (upload_) {
      upload_->append(bytes);
    } else {
      small_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
    ++activity();
  }

  void truncate(uint64_t size) override {
    if (size != size_) refuse();
  }

  void sync() override {
    upload_ ? upload_->finish() : bucket_.put(path_, small_);
    ++activity();
  }

 private:
  uint64_t expected_size_ = 0;
  uint64_t size_ = 0;
  std::string small_;
  std::unique_ptr<Upload> upload_;
};

}  // namespace

std::unique_ptr<File> create_object(Bucket& bucket, const Path& path) {
  return std::make_unique<ObjectWriter>(bucket, path);
}

std::unique_ptr<File> open_object(Bucket& bucket, const Path& path) {
  return std::make_unique<ObjectReader>(bucket, path);
}

}  // namespace cairn
