#pragma once

#include "store/folder_writer.h"

namespace cairn {

/// Stores the files that other ranks are writing, from the pieces that they send. For one thread at a time.
class ArrivingFiles {
 public:
  ArrivingFiles(Store& store, Path folder) : store_(store), folder_(std::move(folder)) {}
  ArrivingFiles(const ArrivingFiles&) = delete;
  ArrivingFiles& operator=(const ArrivingFiles&) = delete;
  ~ArrivingFiles() { wait(); }

  /// Leaves the work to the store's threads. A file's pieces must come in their order.
  void add(const std::string& name, FilePiece piece);
  /// Waits until the disk has done all that it was given, or has failed.
  void wait() const;
  /// Every file must have had its last piece. Returns once their contents are durable, though not yet their names. The
  /// checksums are those of the bytes that have arrived.
  std::vector<FileRecord> finish();

 private:
  struct Arriving {
    std::unique_ptr<File> file;
    uint64_t size = 0;
    std::deque<std::vector<uint64_t>> checksums;  ///< of each piece's blocks
    std::vector<std::shared_future<void>> tasks;  ///< the first creates the file, and the last closes it
  };

  std::unique_ptr<File> create(const std::string& name, uint64_t expected_size) const;

  Store& store_;
  Path folder_;
  std::map<std::string, Arriving> files_;
};

}  // namespace cairn
