// A checkpoint's files, as the host lends them for writing and for reading.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cairn/plugin/error.hpp"

namespace cairn::plugin {

/// Borrowed bytes, of text or of tensor data.
using Bytes = std::string_view;
using Range = cairn_range;

/// A file being written, by one thread at a time.
class File {
 public:
  File(const cairn_sink& sink, const std::string& name, uint64_t expected_size) : sink_(&sink) {
    detail::call(sink.create, sink.context, name.c_str(), expected_size, &file_);
  }
  File(File&& other) noexcept : sink_(other.sink_), file_(std::exchange(other.file_, nullptr)) {}
  File& operator=(File&&) = delete;

  /// Closes the file, unless the save is failing anyway. No error is lost: the host fails a save in
  /// which closing failed.
  ~File() {
    if (file_ == nullptr || std::uncaught_exceptions() > exceptions_at_start_) return;
    cairn_message ignored;
    sink_->close(file_, &ignored);
  }

  void append(Bytes bytes) {
    if (file_ == nullptr) throw Error(CAIRN_FAILED, "the plugin appended to a file that it had closed");
    if (!bytes.empty()) detail::call(sink_->append, file_, bytes.data(), bytes.size());
  }

  void close() {
    if (file_ != nullptr) detail::call(sink_->close, std::exchange(file_, nullptr));
  }

 private:
  const cairn_sink* sink_;
  cairn_file* file_ = nullptr;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

/// A checkpoint being written.
class Sink {
 public:
  explicit Sink(const cairn_sink& sink) : sink_(&sink) {}

  /// Give `expected_size` where it is known, so that the host can reserve the space.
  File create(const std::string& name, uint64_t expected_size = 0) const { return {*sink_, name, expected_size}; }

  void write(const std::string& name, Bytes contents) const {
    File file = create(name, contents.size());
    file.append(contents);
    file.close();
  }

 private:
  const cairn_sink* sink_;
};

/// A checkpoint being read. A reader may keep a copy.
class Source {
 public:
  explicit Source(const cairn_source& source) : source_(&source) {}

  const cairn_source& abi() const { return *source_; }

  /// For messages only.
  std::string path() const { return source_->path; }
  std::string path(const std::string& name) const { return path() + "/" + name; }

  /// The file that the user named. Empty if they named the folder.
  std::string file() const { return has_choice() && source_->file != nullptr ? source_->file : ""; }
  /// What the user chose by writing PATH#PART. Empty if nothing.
  std::string part() const { return has_choice() && source_->part != nullptr ? source_->part : ""; }

  /// Nothing if there is no such file.
  std::optional<uint64_t> find(const std::string& name) const {
    uint64_t size = 0;
    cairn_message message{};
    const cairn_status status = source_->file_size(source_->context, name.c_str(), &size, &message);
    if (status == CAIRN_NOT_FOUND) return std::nullopt;
    detail::check(status, message);
    return size;
  }

  /// Of a file that must be there.
  uint64_t size(const std::string& name) const {
    if (const std::optional<uint64_t> found = find(name)) return *found;
    throw Error(CAIRN_DAMAGED, path(name) + " is missing; restore it, or use another checkpoint");
  }

  /// Ask for many ranges in one call: the host reads whole blocks, in parallel.
  void read(const std::string& name, std::span<const Range> ranges) const {
    if (!ranges.empty()) detail::call(source_->read, source_->context, name.c_str(), ranges.data(), ranges.size());
  }

  /// The whole file. One larger than `limit` is refused before memory is allocated for it.
  std::string contents(const std::string& name, uint64_t limit) const {
    const uint64_t count = size(name);
    if (count > limit) {
      throw Error(CAIRN_DAMAGED, path(name) + " has " + std::to_string(count) + " bytes, but such a file has at most " +
                                     std::to_string(limit) + "; replace it with a good copy");
    }
    std::string bytes(count, '\0');
    const Range whole{0, count, bytes.data()};
    if (count > 0) read(name, {&whole, 1});
    return bytes;
  }

  /// Every file's name, in order.
  std::vector<std::string> list() const {
    std::vector<std::string> names;
    const auto keep = [&](const char* name) {
      names.emplace_back(name);
      return true;
    };
    detail::Visitor<const char*, decltype(keep)> visitor(keep);
    cairn_message message{};
    visitor.finish(source_->list(source_->context, visitor.visit, &visitor, &message), message);
    return names;
  }

 private:
  /// An older host's struct ends before `file`.
  bool has_choice() const { return source_->size > offsetof(cairn_source, part); }

  const cairn_source* source_;
};

}  // namespace cairn::plugin
