#include "store/folder_reader.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/copy.h"
#include "base/fail.h"
#include "base/thread_pool.h"
#include "store/kept_blocks.h"
#include "store/prefix_view.h"
#include "store/read_ahead.h"

namespace cairn {
namespace {

/// Neighbouring blocks that one system call reads, and the pieces of ranges that lie in them.
struct Chunk : ReadAhead::Stretch {
  std::span<const cairn_range> pieces;
};

std::vector<cairn_range> cut_at_blocks(std::span<const cairn_range> ranges) {
  std::vector<cairn_range> pieces;
  for (const cairn_range& range : ranges) {
    auto* const destination = static_cast<std::byte*>(range.destination);
    for (uint64_t done = 0; done < range.count;) {
      const uint64_t offset = range.offset + done;
      const uint64_t count = std::min(range.count - done, kBlockSize - (offset % kBlockSize));
      pieces.push_back({offset, count, destination != nullptr ? destination + done : nullptr});
      done += count;
    }
  }
  std::ranges::sort(pieces, {}, &cairn_range::offset);
  return pieces;
}

std::vector<Chunk> group_in_chunks(std::span<const cairn_range> pieces, uint64_t file_size, uint64_t unit) {
  std::vector<Chunk> chunks;
  for (const cairn_range& piece : pieces) {
    const uint64_t begin = piece.offset - (piece.offset % unit);
    const uint64_t end = std::min(round_up(piece.offset + piece.count, unit), file_size);
    if (chunks.empty() || begin > chunks.back().end || end - chunks.back().begin > kChunkSize) {
      chunks.push_back({{begin, end}, {&piece, 0}});
    }
    Chunk& chunk = chunks.back();
    chunk.end = std::max(chunk.end, end);
    chunk.pieces = {chunk.pieces.data(), chunk.pieces.size() + 1};
  }
  return chunks;
}

/// A block at a time, so that it is still in the cache when it is copied.
void deliver(const std::byte* bytes, const Chunk& chunk, const FileRecord* record, const Path& path) {
  auto piece = chunk.pieces.begin();
  for (uint64_t offset = chunk.begin; offset < chunk.end; offset += kBlockSize) {
    const uint64_t end = std::min(offset + kBlockSize, chunk.end);
    if (record != nullptr &&
        checksum(bytes + (offset - chunk.begin), end - offset) != record->blocks[offset / kBlockSize])
      fail(Kind::damaged, "{} is damaged: bytes {} to {} do not match their checksum", path.string(), offset, end);
    for (; piece != chunk.pieces.end() && piece->offset < end; ++piece) {
      if (piece->destination == nullptr) continue;
      copy_out(static_cast<std::byte*>(piece->destination), bytes + (piece->offset - chunk.begin), piece->count);
    }
  }
}

void keep_last_block(KeptBlocks& kept, const std::string& name, const std::byte* bytes, const Chunk& chunk) {
  const uint64_t offset = (chunk.end - 1) / kBlockSize * kBlockSize;
  uint64_t used = 0;
  for (const cairn_range& piece : chunk.pieces) used += piece.offset >= offset ? piece.count : 0;
  kept.keep(name, offset, {bytes + (offset - chunk.begin), chunk.end - offset}, used);
}

}  // namespace

FolderReader::FolderReader(Store& store, Path folder, const std::vector<FileRecord>& records)
    : store_(store), folder_(std::move(folder)), records_(std::in_place) {
  for (const FileRecord& record : records) records_->emplace(record.name, &record);
}

FolderReader::FolderReader(Store& store, Path folder, uint64_t read_unit)
    : store_(store), folder_(std::move(folder)), read_unit_(read_unit) {}

FolderReader::FolderReader(Store& store, Path folder, OutsideLinks links, IsKnown is_known)
    : FolderReader(store, std::move(folder), links, std::move(is_known), false) {}

FolderReader::FolderReader(Store& store, const SourcePath& source, Scope scope, OutsideLinks links, IsKnown is_known)
    : store_(store), folder_(source.folder), source_(source), links_(links), is_known_(std::move(is_known)) {
  if (scope == Scope::named_file) survey_ = Survey{.files = {source.file}};
}

FolderReader::FolderReader(Store& store, Path folder, OutsideLinks links, IsKnown is_known, bool is_checkpoint)
    : store_(store),
      folder_(std::move(folder)),
      links_(links),
      is_known_(std::move(is_known)),
      is_checkpoint_(is_checkpoint) {}

std::unique_ptr<FirstBlocks> FolderReader::first_blocks_if_remote() const {
  Bucket* const bucket = bucket_at(store_, folder_);
  return bucket != nullptr ? std::make_unique<FirstBlocks>(*bucket, folder_) : nullptr;
}

std::shared_ptr<KeptBlocks> FolderReader::no_kept_blocks() { return std::make_shared<KeptBlocks>(); }

void FolderReader::prefetch(const std::function<bool(const std::string& name)>& will_be_read) const {
  if (!is_remote() || !records_ || records_->size() > FirstBlocks::kMostKept) return;
  for (const auto& [name, record] : *records_) {
    if (will_be_read(name)) first_blocks_->prefetch(name);
  }
}

std::vector<std::string> FolderReader::names() const {
  if (!records_) return survey().files;
  std::vector<std::string> names;
  for (const auto& [name, record] : *records_) names.push_back(name);
  return names;
}

Survey FolderReader::survey() const {
  const std::scoped_lock lock(mutex_);
  if (!survey_ && is_remote() && is_checkpoint_) {
    // Any other prefix may have been named by mistake, and be vast.
    PrefixView view(*bucket_at(store_, folder_), folder_);
    survey_ = survey_folder(view, folder_, links_, is_known_);
  }
  if (!survey_) survey_ = survey_folder(store_, folder_, links_, is_known_);
  Survey survey{.files = survey_->files};
  for (const Omission& omission : survey_->omissions) {
    const bool is_used = read_from_.contains(omission.name) || omission.name == source_.file;
    if (omission.reason == Omission::Reason::outside_link && is_used) {
      survey.files.insert(std::ranges::lower_bound(survey.files, omission.name), omission.name);
    } else if (omission.reason != Omission::Reason::hidden || !is_used) {
      survey.omissions.push_back(omission);
    }
  }
  return survey;
}

std::vector<std::string> FolderReader::unread() const {
  std::vector<std::string> unread = names();
  const std::scoped_lock lock(mutex_);
  std::erase_if(unread, [&](const std::string& name) {
    // A PyTorch Distributed Checkpoint's metadata says what its shards hold, so one that was not needed hides nothing.
    return read_from_.contains(name) || (name.ends_with(".distcp") && read_from_.contains(".metadata"));
  });
  return unread;
}

void FolderReader::check_links(const std::string& name) const {
  if (!trusts_links() && name != source_.file) refuse_link_outside(folder_, name);
}

std::optional<uint64_t> FolderReader::size(const std::string& name) const {
  if (!is_inner_name(name)) fail(Kind::damaged, "'{}' is not the name of a file inside {}", name, folder_.string());
  if (records_) {
    const auto found = records_->find(name);
    return found != records_->end() ? std::optional(found->second->size) : std::nullopt;
  }
  const Path path = folder_ / name;
  const Store::Status status = status_of(name);
  if (status.type == Store::Type::file) return status.size;
  if (status.type == Store::Type::none && !is_remote() && exists(store_, path)) {
    fail(Kind::damaged, "{} is a link to a file that is gone. Download the model again, or copy it with `cp -L`.",
         path.string());
  }
  return std::nullopt;
}

Store::Status FolderReader::status_of(const std::string& name) const {
  if (!is_remote()) return store_.status(folder_ / name, Store::Links::follow);
  std::unique_lock lock(mutex_);
  if (const auto known = statuses_.find(name); known != statuses_.end()) return known->second;
  lock.unlock();
  // Whoever asks for a file's size goes on to read its start.
  const std::optional<uint64_t> size = first_blocks_->get(name)->object_size;
  lock.lock();
  return statuses_[name] = {size ? Store::Type::file : Store::Type::none, size.value_or(0)};
}

uint64_t FolderReader::checked_size(const std::string& name) const {
  const Path path = folder_ / name;
  const auto expected = size(name);
  const Store::Status status = status_of(name);
  if (status.type == Store::Type::none && !is_folder(store_, folder_)) {
    fail(Kind::io, "{} has gone while it was being read. If a running job has pruned it, try a newer checkpoint.",
         folder_.string());
  }
  if (!expected || status.type != Store::Type::file) fail(Kind::damaged, "{} is missing", path.string());
  if (status.size != *expected) {
    fail(Kind::damaged, "{} is damaged: it has {} bytes, not {}", path.string(), status.size, *expected);
  }
  return status.size;
}

void FolderReader::noting_damage(const std::string& name, const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    if (is_remote()) first_blocks_->forget(name);
    const std::scoped_lock lock(mutex_);
    statuses_.erase(name);
    if (error.kind() == Kind::damaged) damaged_file_ = name;
    throw;
  }
}

void FolderReader::read(const std::string& name, std::span<const cairn_range> ranges) const {
  noting_damage(name, [&] { read_ranges(name, ranges); });
}

std::string FolderReader::damaged_file() const {
  const std::scoped_lock lock(mutex_);
  return damaged_file_;
}

void FolderReader::read_ranges(const std::string& name, std::span<const cairn_range> ranges) const {
  const Path path = folder_ / name;
  const uint64_t file_size = checked_size(name);
  for (const cairn_range& range : ranges) {
    if (range.offset > file_size || range.count > file_size - range.offset) {
      fail(Kind::damaged, "{} is cut short: it ends after {} bytes", path.string(), file_size);
    }
  }
  std::vector<cairn_range> pieces = cut_at_blocks(ranges);
  if (!pieces.empty()) {
    kept_blocks_->serve(name, pieces);
    if (pieces.empty()) return;
  }
  const std::vector<Chunk> chunks = group_in_chunks(pieces, file_size, read_unit_);
  const FileRecord* record = records_ ? records_->at(name) : nullptr;
  const auto use_chunk = [&](size_t i, const std::byte* bytes) {
    deliver(bytes, chunks[i], record, path);
    const bool may_go_on = i + 1 == chunks.size() && read_unit_ == kBlockSize && pieces.back().destination != nullptr;
    if (may_go_on) keep_last_block(*kept_blocks_, name, bytes, chunks[i]);
  };
  if (is_remote() && chunks.size() == 1 && chunks[0].end <= kBlockSize) {
    const std::shared_ptr<const FirstBlocks::Block> block = first_blocks_->get(name);
    if (block->bytes.size() < chunks[0].end) fail(Kind::io, "{} became shorter while it was being read", path.string());
    use_chunk(0, reinterpret_cast<const std::byte*>(block->bytes.data()) + chunks[0].begin);
  } else {
    // Small reads tend to be repeated, so they are worth caching. A large file's header is not: the kernel would take
    // it for the start of a long read, and fetch much more.
    const bool is_header = file_size > kChunkSize && !chunks.empty() && chunks[0].begin == 0;
    const auto file = store_.open(path, chunks.size() > 1 || is_header ? Access::direct : Access::buffered);
    ReadAhead ahead(*file, path, {chunks.begin(), chunks.end()}, is_remote());
    ThreadPool::compute().for_each(chunks.size(), [&](size_t i) { use_chunk(i, ahead.take(i)->data()); });
  }
  const std::scoped_lock lock(mutex_);
  read_from_.insert(name);
}

std::string FolderReader::read_all(const std::string& name) const {
  std::string contents;
  noting_damage(name, [&] { contents.resize(checked_size(name)); });
  const cairn_range whole{0, contents.size(), contents.data()};
  read(name, {&whole, 1});
  return contents;
}

}  // namespace cairn
