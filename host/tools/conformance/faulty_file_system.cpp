#include "conformance/faulty_file_system.h"

namespace cairn {
namespace {

class FaultyFile final : public File {
 public:
  FaultyFile(std::unique_ptr<File> file, Path path, const FaultyFileSystem::Hook& hook)
      : file_(std::move(file)), path_(std::move(path)), hook_(hook) {}

  size_t read(uint64_t offset, std::span<std::byte> bytes) override { return after("read").read(offset, bytes); }
  void write(uint64_t offset, std::span<const std::byte> bytes) override { after("write").write(offset, bytes); }
  void reserve(uint64_t size) override { after("reserve").reserve(size); }
  void truncate(uint64_t size) override { after("truncate").truncate(size); }
  void sync() override { after("sync").sync(); }

 private:
  File& after(std::string_view operation) {
    hook_(operation, path_);
    return *file_;
  }

  std::unique_ptr<File> file_;
  Path path_;
  const FaultyFileSystem::Hook& hook_;
};

}  // namespace

std::unique_ptr<File> FaultyFileSystem::create(const Path& path, Access access) {
  return std::make_unique<FaultyFile>(after("create", path).create(path, access), path, hook_);
}

std::unique_ptr<File> FaultyFileSystem::open(const Path& path, Access access) {
  return std::make_unique<FaultyFile>(after("open", path).open(path, access), path, hook_);
}

FileSystem& FaultyFileSystem::after(std::string_view operation, const Path& path) {
  hook_(operation, path);
  return FileSystem::local();
}

}  // namespace cairn
