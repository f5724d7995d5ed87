#include "store/folder_writer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/copy.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "store/bucket.h"

namespace cairn {

FileWriter::FileWriter(Store& store, const Path& path, FileRecord record, uint64_t expected_size, OnWritten on_written)
    : record_(std::move(record)),
      on_written_(std::move(on_written)),
      file_(store.create(path, Access::direct)),
      is_object_(bucket_at(store, path) != nullptr) {
  if (expected_size > kChunkSize) file_->reserve(round_up(expected_size, kDirectAlignment));
}

FileWriter::~FileWriter() {
  for (const std::future<void>& write : writes_) {
    if (write.valid()) write.wait();
  }
}

void FileWriter::append(std::span<const std::byte> bytes) {
  check_open();
  if (is_object_) return pass_on(bytes);
  while (!bytes.empty()) {
    if (!chunk_) chunk_ = borrow_chunk();
    const size_t count = std::min<size_t>(bytes.size(), kBlockSize - (filled_ % kBlockSize));
    // The copy leaves the bytes in the cache for their checksum.
    copy_out(chunk_->data() + filled_, bytes.data(), count);
    block_checksum_.add(bytes.data(), count);
    filled_ += count;
    bytes = bytes.subspan(count);
    if (filled_ % kBlockSize == 0) end_block();
    if (filled_ == kChunkSize) submit_chunk();
  }
}

void FileWriter::pass_on(std::span<const std::byte> bytes) {
  has_failed_ = true;  // unless all of this succeeds
  while (!bytes.empty()) {
    const size_t count = std::min<size_t>(bytes.size(), kBlockSize - (record_.size % kBlockSize));
    block_checksum_.add(bytes.data(), count);
    file_->write(record_.size, bytes.first(count));
    if (on_written_) on_written_(count);
    record_.size += count;
    bytes = bytes.subspan(count);
    if (record_.size % kBlockSize == 0) end_block();
  }
  has_failed_ = false;
}

void FileWriter::close() {
  check_open();
  if ((record_.size + filled_) % kBlockSize != 0) end_block();
  if (filled_ > 0) submit_chunk();
  while (!writes_.empty()) finish_oldest_write();
  file_->truncate(record_.size);
  file_->sync();
  file_.reset();
}

void FileWriter::check_open() const {
  const bool failed = has_failed_ || (!writes_.empty() && !writes_.front().valid());
  if (closed() || failed) fail(Kind::failed, "{} was written to after it had closed or failed", record_.name);
}

void FileWriter::end_block() { record_.blocks.push_back(std::exchange(block_checksum_, {}).value()); }

void FileWriter::submit_chunk() {
  if (writes_.size() >= kChunksInFlight) finish_oldest_write();
  // Direct I/O takes only whole pages. close() cuts the padding off again.
  const size_t padded = round_up(filled_, kDirectAlignment);
  std::memset(chunk_->data() + filled_, 0, padded - filled_);
  writes_.push_back(ThreadPool::io().submit([&file = *file_, chunk = std::move(chunk_), offset = record_.size, padded] {
    file.write(offset, {chunk->data(), padded});
  }));
  if (on_written_) on_written_(filled_);
  record_.size += filled_;
  filled_ = 0;
}

void FileWriter::finish_oldest_write() {
  writes_.front().get();
  writes_.pop_front();
}

FolderWriter::FolderWriter(Store& store, Path folder, int rank, OnWritten on_written)
    : store_(store), folder_(std::move(folder)), rank_(rank), on_written_(std::move(on_written)), folders_{folder_} {
  store_.make_folder(folder_);
}

FileWriter& FolderWriter::create(const std::string& name, uint64_t expected_size) {
  if (!is_inner_name(name)) fail(Kind::failed, "'{}' is not the name of a file inside the checkpoint", name);
  const std::scoped_lock lock(mutex_);
  Path folder = folder_;
  for (const Path& part : Path(name).parent_path()) {
    folder /= part;
    if (folders_.insert(folder).second) store_.make_folder(folder);
  }
  return files_.emplace_back(store_, folder_ / name, FileRecord{.name = name, .rank = rank_}, expected_size,
                             on_written_);
}

void FolderWriter::write(const std::string& name, std::string_view contents) {
  FileWriter& file = create(name, contents.size());
  file.append(std::as_bytes(std::span(contents)));
  file.close();
}

std::vector<FileRecord> FolderWriter::finish() {
  const std::scoped_lock lock(mutex_);
  std::vector<FileRecord> records;
  for (const FileWriter& file : files_) {
    if (!file.closed()) fail(Kind::failed, "the plugin did not close {}", file.record().name);
    records.push_back(file.record());
  }
  if (records.empty()) return records;
  for (const Path& folder : folders_) store_.sync_folder(folder);
  return records;
}

}  // namespace cairn
