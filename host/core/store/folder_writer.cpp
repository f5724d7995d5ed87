#include "store/folder_writer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/copy.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "store/bucket.h"
#include "store/earlier_file.h"

namespace cairn {

FileWriter::FileWriter(Store& store, const Path& path, FileRecord record, uint64_t expected_size, OnWritten on_written,
                       EarlierFile* earlier, OnPiece on_piece)
    : store_(store),
      path_(path),
      expected_size_(expected_size),
      record_(std::move(record)),
      on_written_(std::move(on_written)),
      on_piece_(std::move(on_piece)),
      earlier_(earlier),
      is_object_(bucket_at(store, path) != nullptr) {
  if (earlier_ == nullptr) create_file();
}

void FileWriter::create_file() {
  file_ = store_.create(path_, Access::direct);
  if (expected_size_ > kChunkSize) file_->reserve(round_up(expected_size_, kDirectAlignment));
}

FileWriter::~FileWriter() {
  for (const std::future<void>& write : writes_) {
    if (write.valid()) write.wait();
  }
}

void FileWriter::append(std::span<const std::byte> bytes) {
  check_open();
  has_failed_ = true;  // unless all of this succeeds
  while (!bytes.empty() && (!is_object_ || earlier_ != nullptr)) {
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
  pass_on(bytes);
  has_failed_ = false;
}

void FileWriter::pass_on(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const size_t count = std::min<size_t>(bytes.size(), kBlockSize - (record_.size % kBlockSize));
    block_checksum_.add(bytes.data(), count);
    file_->write(record_.size, bytes.first(count));
    if (on_written_) on_written_(count);
    record_.size += count;
    bytes = bytes.subspan(count);
    if (record_.size % kBlockSize == 0) end_block();
  }
}

void FileWriter::close() {
  check_open();
  has_failed_ = true;
  const uint64_t size = record_.size + filled_;
  if (size % kBlockSize != 0) end_block();
  if (earlier_ != nullptr && size == earlier_->size() && repeats_earlier_file() && earlier_->share_as(path_)) {
    record_.size = size;
  } else {
    if (earlier_ != nullptr) stop_holding_back();
    if (filled_ > 0) submit_chunk();
    if (on_piece_) on_piece_(record_.name, {.offset = record_.size});
    while (!writes_.empty()) finish_oldest_write();
    file_->truncate(record_.size);
    file_->sync();
    file_.reset();
  }
  chunk_.reset();
  is_closed_ = true;
}

void FileWriter::check_open() const {
  if (is_closed_ || has_failed_) fail(Kind::failed, "{} was written to after it had closed or failed", record_.name);
}

void FileWriter::end_block() { record_.blocks.push_back(std::exchange(block_checksum_, {}).value()); }

/// Whether the chunk, like all before it, is in the earlier file.
bool FileWriter::repeats_earlier_file() {
  const size_t first = record_.size / kBlockSize;
  return earlier_->has_blocks(first, std::span(record_.blocks).subspan(first)) && earlier_->is_usable();
}

/// Creates the file after all, with the chunks that came before this one.
void FileWriter::stop_holding_back() {
  EarlierFile& earlier = *std::exchange(earlier_, nullptr);
  create_file();
  for (uint64_t offset = 0; offset < record_.size; offset += kChunkSize) {
    write_chunk(earlier.read(offset, kChunkSize), offset, kChunkSize);
  }
  earlier.close();
}

void FileWriter::submit_chunk() {
  if (earlier_ != nullptr && !repeats_earlier_file()) stop_holding_back();
  if (earlier_ == nullptr) write_chunk(std::exchange(chunk_, nullptr), record_.size, filled_);
  record_.size += std::exchange(filled_, 0);
}

void FileWriter::write_chunk(const std::shared_ptr<Pages>& chunk, uint64_t offset, uint64_t count) {
  if (is_object_) {
    file_->write(offset, {chunk->data(), count});
  } else {
    if (writes_.size() >= kChunksInFlight) finish_oldest_write();
    // Direct I/O takes only whole pages. close() cuts the padding off again.
    const size_t padded = round_up(count, kDirectAlignment);
    std::memset(chunk->data() + count, 0, padded - count);
    writes_.push_back(store_.io_threads().submit(
        [&file = *file_, chunk, offset, padded] { file.write(offset, {chunk->data(), padded}); }));
    if (on_piece_) on_piece_(record_.name, {offset, count, expected_size_, chunk});
  }
  if (on_written_) on_written_(count);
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
  const auto earlier = earlier_.extract(name);
  return files_.emplace_back(store_, folder_ / name, FileRecord{.name = name, .rank = rank_}, expected_size,
                             on_written_, earlier ? earlier.mapped() : nullptr, on_piece_);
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
