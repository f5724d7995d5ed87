#include "torch_files/zip_archive.h"

#include <libdeflate.h>
#include <zip.h>

#include <algorithm>
#include <exception>
#include <utility>

namespace cairn::plugin::torch_files {
namespace {

constexpr const char* kCopyAgain = "; copy it again, or use another checkpoint";

}  // namespace

/// libzip, which parses the headers. The entries' data is read past it, in parallel and with no copy.
class ZipArchive::Directory {
 public:
  Directory(const Source& source, Stretch stretch) : bytes_(source, std::move(stretch)) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t* callback = zip_source_function_create(serve, this, &error);
    if (callback == nullptr) throw std::bad_alloc();
    zip_.reset(zip_open_from_source(callback, ZIP_RDONLY, &error));
    zip_error_fini(&error);
    if (zip_ != nullptr) return;
    zip_source_free(callback);
    fail("is cut short or damaged: the directory at the end of its ZIP archive cannot be read");
  }

  CachedStretch& bytes() { return bytes_; }
  uint64_t entry_count() const { return static_cast<uint64_t>(zip_get_num_entries(zip_.get(), 0)); }

  zip_stat_t entry(uint64_t index) {
    zip_stat_t status;
    if (zip_stat_index(zip_.get(), index, ZIP_FL_ENC_RAW, &status) != 0) fail("is damaged: an entry has no name");
    return status;
  }

  /// Where the data of an entry that is not empty starts in the archive. libzip has no call for that, so it is asked
  /// for the first byte, and shows the place by reading it.
  uint64_t locate(uint64_t index, uint64_t size) {
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(zip_.get(), index, ZIP_FL_COMPRESSED),
                                                                 zip_fclose);
    char first = 0;
    if (file == nullptr || zip_fread(file.get(), &first, 1) != 1 || size > bytes_.stretch().size - last_read_) {
      fail("is damaged: an entry of its ZIP archive is not where the directory says");
    }
    return last_read_;
  }

  /// What the host threw, if that is why libzip has failed, counts first.
  [[noreturn]] void fail(const std::string& problem) {
    if (thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    throw Error(CAIRN_DAMAGED, bytes_.source().path(bytes_.stretch().file) + " " + problem + kCopyAgain);
  }

 private:
  static zip_int64_t serve(void* user, void* data, zip_uint64_t count, zip_source_cmd_t command) noexcept {
    auto& self = *static_cast<Directory*>(user);
    const uint64_t size = self.bytes_.stretch().size;
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = size;
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_READ:
        return self.serve_read(static_cast<char*>(data), std::min<uint64_t>(count, size - self.position_));
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t position = zip_source_seek_compute_offset(self.position_, size, data, count, nullptr);
        if (position < 0) return -1;
        self.position_ = static_cast<uint64_t>(position);
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(self.position_);
      case ZIP_SOURCE_ERROR: {
        const zip_error_t error{.zip_err = ZIP_ER_READ};
        return zip_error_to_data(&error, data, count);
      }
      default:
        return 0;
    }
  }

  zip_int64_t serve_read(char* destination, uint64_t count) noexcept try {
    bytes_.read(position_, count, destination);
    last_read_ = std::exchange(position_, position_ + count);
    return static_cast<zip_int64_t>(count);
  } catch (...) {
    thrown_ = std::current_exception();
    return -1;
  }

  CachedStretch bytes_;
  uint64_t position_ = 0;
  uint64_t last_read_ = 0;
  std::exception_ptr thrown_;
  std::unique_ptr<zip_t, void (*)(zip_t*)> zip_{nullptr, zip_discard};
};

ZipArchive::ZipArchive(const Source& source, Stretch stretch)
    : file_(stretch.file),
      path_(source.path(file_)),
      directory_(std::make_shared<Directory>(source, std::move(stretch))) {
  std::string folder;
  for (uint64_t i = 0; i < directory_->entry_count() && folder.empty(); ++i) {
    const std::string_view name = directory_->entry(i).name;
    const size_t inside = name.find('/') + 1;
    if (name.substr(inside) == kPickleEntry) folder = name.substr(0, inside);
  }
  if (folder.empty()) {
    throw Error(CAIRN_INVALID, path_ + " is a ZIP archive, but not one that torch.save or torch::save wrote; if such " +
                                   "a file is inside it, unzip it first");
  }
  for (uint64_t i = 0; i < directory_->entry_count(); ++i) {
    const zip_stat_t status = directory_->entry(i);
    if (!std::string_view(status.name).starts_with(folder)) continue;
    const bool is_plain = status.comp_method == ZIP_CM_STORE && status.encryption_method == ZIP_EM_NONE;
    if (is_plain && (status.size != status.comp_size || status.size > directory_->bytes().stretch().size)) {
      directory_->fail("is damaged: an entry of its ZIP archive has an impossible size");
    }
    if (!entries_.emplace(status.name + folder.size(), Entry{i, status.size, status.crc, is_plain}).second) {
      directory_->fail("is damaged: two entries of its ZIP archive have one name");
    }
  }
}

std::shared_ptr<Storage> ZipArchive::storage(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) directory_->fail("is damaged: its ZIP archive lacks " + name);
  Entry& entry = found->second;
  if (entry.storage != nullptr) return entry.storage;
  if (!entry.is_plain) {
    throw Error(CAIRN_INVALID, path_ + " has been packed again by a tool that compressed or encrypted " + name +
                                   "; unzip it, and pack the folder with `zip -0 -r`, which only stores");
  }
  entry.storage = std::make_shared<Storage>(Storage{.file = file_, .entry = name, .size = entry.size});
  // After torch.serialization.set_crc32_options(False), every entry has the CRC 0.
  if (entry.crc != 0 || entries_.at(kPickleEntry).crc != 0) entry.storage->crc = entry.crc;
  entry.storage->locate = [directory = directory_, index = entry.index, size = entry.size] {
    return directory->bytes().stretch().offset + (size == 0 ? 0 : directory->locate(index, size));
  };
  return entry.storage;
}

std::string ZipArchive::contents(const std::string& name, uint64_t limit) {
  Storage& entry = *storage(name);
  if (entry.size > limit) {
    throw Error(CAIRN_INVALID, name + " in " + path_ + " has " + std::to_string(entry.size) + " bytes, more than the " +
                                   "limit of " + std::to_string(limit) + "; save large arrays as tensors");
  }
  entry.find_start();
  std::string contents(entry.size, '\0');
  CachedStretch& bytes = directory_->bytes();
  bytes.read(entry.start - bytes.stretch().offset, entry.size, contents.data());
  if (entry.crc && *entry.crc != libdeflate_crc32(0, contents.data(), contents.size())) {
    report_wrong_crc(bytes.source(), entry);
  }
  return contents;
}

void report_wrong_crc(const Source& source, const Storage& storage) {
  throw Error(CAIRN_DAMAGED, source.path(storage.file) + " is damaged: bytes " + std::to_string(storage.start) +
                                 " to " + std::to_string(storage.start + storage.size) + " (" + storage.entry +
                                 ") do not match their CRC-32" + kCopyAgain);
}

}  // namespace cairn::plugin::torch_files
