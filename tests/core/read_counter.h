#pragma once

#include <map>
#include <mutex>

#include "conformance/faulty_file_system.h"

namespace cairn::test {

/// The local filesystems, with a count of the bytes that are read from each file.
class ReadCounter final : public FaultyFileSystem {
 public:
  ReadCounter() : FaultyFileSystem([](std::string_view /*operation*/, const Path& /*path*/) {}) {}

  std::unique_ptr<File> open(const Path& path, Access access) override {
    return std::make_unique<CountedFile>(*this, path, FileSystem::local().open(path, access));
  }

  /// From the files whose paths have `part` in them.
  uint64_t bytes(std::string_view part = "") {
    const std::scoped_lock lock(mutex_);
    uint64_t sum = 0;
    for (const auto& [path, count] : bytes_) sum += path.find(part) != std::string::npos ? count : 0;
    return sum;
  }

 private:
  class CountedFile final : public File {
   public:
    CountedFile(ReadCounter& counter, Path path, std::unique_ptr<File> file)
        : counter_(counter), path_(std::move(path)), file_(std::move(file)) {}

    size_t read(uint64_t offset, std::span<std::byte> bytes) override {
      const size_t count = file_->read(offset, bytes);
      const std::scoped_lock lock(counter_.mutex_);
      counter_.bytes_[path_] += count;
      return count;
    }
    void write(uint64_t offset, std::span<const std::byte> bytes) override { file_->write(offset, bytes); }
    void reserve(uint64_t size) override { file_->reserve(size); }
    void truncate(uint64_t size) override { file_->truncate(size); }
    void sync() override { file_->sync(); }

   private:
    ReadCounter& counter_;
    Path path_;
    std::unique_ptr<File> file_;
  };

  std::mutex mutex_;
  std::map<std::string, uint64_t> bytes_;
};

}  // namespace cairn::test
