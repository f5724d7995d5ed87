#pragma once

#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <set>

#include "store/blocks.h"
#include "store/store.h"
#include "xxh3/xxh3.h"

namespace cairn {

/// Told of each chunk as it is handed to the disk, by the thread that appends.
using OnWritten = std::function<void(uint64_t bytes)>;

/// Writes one file front to back. Whole chunks are written on other threads meanwhile. A bucket has threads and
/// buffers of its own for that, so it is handed the bytes as they come.
class FileWriter {
 public:
  FileWriter(Store& store, const Path& path, FileRecord record, uint64_t expected_size, OnWritten on_written);
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  void append(std::span<const std::byte> bytes);
  /// Returns once the contents are durable.
  void close();

  bool closed() const { return !file_; }
  const FileRecord& record() const { return record_; }

 private:
  void check_open() const;
  void end_block();
  void pass_on(std::span<const std::byte> bytes);
  void submit_chunk();
  void finish_oldest_write();

  FileRecord record_;
  OnWritten on_written_;
  std::unique_ptr<File> file_;
  bool is_object_;
  bool has_failed_ = false;  ///< for an object
  std::shared_ptr<Pages> chunk_;
  uint64_t filled_ = 0;  ///< of the chunk
  Xxh3 block_checksum_;
  std::deque<std::future<void>> writes_;
};

/// Writes one rank's files into a folder that other ranks may be writing to as well. Thread-safe.
class FolderWriter {
 public:
  FolderWriter(Store& store, Path folder, int rank, OnWritten on_written = {});

  /// The result lives as long as this does.
  FileWriter& create(const std::string& name, uint64_t expected_size);
  void write(const std::string& name, std::string_view contents);
  /// Makes the files' names durable too. All must be closed.
  std::vector<FileRecord> finish();

 private:
  Store& store_;
  Path folder_;
  int rank_;
  OnWritten on_written_;
  std::mutex mutex_;
  std::deque<FileWriter> files_;
  std::set<Path> folders_;
};

}  // namespace cairn
