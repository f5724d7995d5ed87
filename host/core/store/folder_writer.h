#pragma once

#include <deque>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <set>

#include "store/blocks.h"
#include "store/store.h"
#include "xxh3/xxh3.h"

namespace cairn {

class EarlierFile;

/// By the name of the new file that may turn out to be the same.
using EarlierFiles = std::map<std::string, EarlierFile*>;

/// Told of each chunk as it is handed to the disk, by the thread that appends.
using OnWritten = std::function<void(uint64_t bytes)>;

/// A chunk of a file, or the mark of its end, whose offset is then the file's size.
struct FilePiece {
  uint64_t offset = 0;
  uint64_t count = 0;
  uint64_t expected_size = 0;  ///< of the file
  std::shared_ptr<Pages> chunk;

  bool is_end() const { return count == 0; }
};

/// Given each piece of a file on a disk, in their order, by the thread that appends. It may keep the chunk, to read it.
/// A file that is shared has no pieces.
using OnPiece = std::function<void(const std::string& name, const FilePiece& piece)>;

/// Writes one file front to back. Whole chunks are written on other threads meanwhile. A bucket has threads and
/// buffers of its own for that, so it is handed the bytes as they come.
///
/// Given an earlier file, it writes nothing for as long as the bytes are that file's, and shares it if all are. It
/// throws Kind::damaged if it then needs those bytes after all, and the earlier file no longer has them.
class FileWriter {
 public:
  FileWriter(Store& store, const Path& path, FileRecord record, uint64_t expected_size, OnWritten on_written,
             EarlierFile* earlier = nullptr, OnPiece on_piece = {});
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  void append(std::span<const std::byte> bytes);
  /// Returns once the contents are durable.
  void close();

  bool closed() const { return is_closed_; }
  const FileRecord& record() const { return record_; }

 private:
  void check_open() const;
  void end_block();
  void pass_on(std::span<const std::byte> bytes);
  void create_file();
  bool repeats_earlier_file();
  void stop_holding_back();
  void submit_chunk();
  void write_chunk(const std::shared_ptr<Pages>& chunk, uint64_t offset, uint64_t count);
  void finish_oldest_write();

  Store& store_;
  Path path_;
  uint64_t expected_size_;
  FileRecord record_;
  OnWritten on_written_;
  OnPiece on_piece_;
  EarlierFile* earlier_;  ///< while the bytes are held back, and there is no file yet
  std::unique_ptr<File> file_;
  bool is_object_;
  bool has_failed_ = false;  ///< other than by a write on another thread
  bool is_closed_ = false;
  std::shared_ptr<Pages> chunk_;
  uint64_t filled_ = 0;  ///< of the chunk
  Xxh3 block_checksum_;
  std::deque<std::future<void>> writes_;
};

/// Writes one rank's files into a folder that other ranks may be writing to as well. Thread-safe.
class FolderWriter {
 public:
  FolderWriter(Store& store, Path folder, int rank, OnWritten on_written = {});

  /// Comes before any file is created. The earlier files must outlive this.
  void share_if_unchanged(EarlierFiles earlier) { earlier_ = std::move(earlier); }
  /// Comes before any file is created.
  void pass_pieces_to(OnPiece on_piece) { on_piece_ = std::move(on_piece); }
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
  OnPiece on_piece_;
  std::mutex mutex_;
  EarlierFiles earlier_;
  std::deque<FileWriter> files_;
  std::set<Path> folders_;
};

}  // namespace cairn
