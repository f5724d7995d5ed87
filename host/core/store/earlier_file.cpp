#include "store/earlier_file.h"

#include <algorithm>
#include <future>

#include "base/activity.h"
#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "store/bucket.h"

namespace cairn {
namespace {

/// A server tells nothing until its copy is complete. So the wait counts as activity, but only for as long as a slow
/// server would need, so that one which hangs still runs into the timeout.
bool copy_on_server(Bucket& bucket, const Path& from, const Path& to, uint64_t size) {
  constexpr std::chrono::milliseconds kTimeForABlock(100);
  std::future<bool> copy = std::async(std::launch::async, [&] { return bucket.share(from, to); });
  for (uint64_t block = 0; block < block_count(size); ++block) {
    if (copy.wait_for(kTimeForABlock) == std::future_status::ready) break;
    ++activity();
  }
  return copy.get();
}

}  // namespace

/// People edit JSON in place, and that must not reach into other checkpoints.
bool is_worth_sharing(const FileRecord& file, uint64_t threshold) {
  return file.size > threshold && !file.name.ends_with(".json");
}

std::optional<FileStamp> stamp_file(Store& store, const Path& path) {
  try {
    if (Bucket* const bucket = bucket_at(store, path)) {
      const std::optional<Bucket::Object> object = bucket->read(path, 0, {});
      ++activity();
      return object ? std::optional(FileStamp{object->size, object->version}) : std::nullopt;
    }
    const Store::Status status = store.status(path, Store::Links::keep);
    if (status.type == Store::Type::file && status.modified_at != 0) {
      return FileStamp{status.size, fmt::format("{} {}", status.inode, status.modified_at)};
    }
  } catch (const Error& error) {
    log::debug("{}", error.what());
  }
  return std::nullopt;
}

bool EarlierFile::has_blocks(size_t first, std::span<const uint64_t> checksums) const {
  return first + checksums.size() <= record_.blocks.size() &&
         std::ranges::equal(checksums, std::span(record_.blocks).subspan(first, checksums.size()));
}

bool EarlierFile::is_usable() {
  if (file_) return true;
  if (!is_unchanged()) return false;
  try {
    file_ = store_.open(path_, Access::direct);
    // Formats keep their index at one end or the other, and damage there would fail the check that the save loads.
    read(0, std::min(size(), kBlockSize));
    const uint64_t last = (record_.blocks.size() - 1) * kBlockSize;
    if (last > 0) read(last, size() - last);
    return true;
  } catch (const Error& error) {
    log::warning("writing a file afresh, since its earlier copy cannot be used: {}", error.what());
    close();
    return false;
  }
}

bool EarlierFile::share_as(const Path& to) {
  Bucket* const bucket = bucket_at(store_, to);
  std::optional<FileStamp> stamp;
  try {
    if (!(bucket != nullptr ? copy_on_server(*bucket, path_, to, size()) : store_.share(path_, to))) return false;
    stamp = stamp_file(store_, to);
  } catch (const Error& error) {
    if (is_unchanged()) refusal_ = error.what();
  }
  // The earlier file may have changed since it was found usable, and a call that has failed may yet have made a link.
  if (!stamp || stamp->size != size() || !is_unchanged()) {
    if (exists(store_, to)) store_.remove(to);
    return false;
  }
  // The count of its links is the file's own, and syncing the folder need not write that.
  if (bucket == nullptr) file_->sync();
  close();
  shared_ = std::move(stamp);
  return true;
}

std::shared_ptr<Pages> EarlierFile::read(uint64_t offset, uint64_t count) {
  std::shared_ptr<Pages> chunk = borrow_chunk();
  size_t found = 0;
  try {
    found = file_->read(offset, {chunk->data(), round_up(count, kDirectAlignment)});
  } catch (const Error& error) {
    fail(Kind::damaged, "{}", error.what());
  }
  for (uint64_t begin = 0; begin < count; begin += kBlockSize) {
    const uint64_t end = std::min(begin + kBlockSize, count);
    if (end > found || checksum(chunk->data() + begin, end - begin) != record_.blocks[(offset + begin) / kBlockSize]) {
      fail(Kind::damaged, "{} is damaged: bytes {} to {} do not match their checksum", path_.string(), offset + begin,
           offset + end);
    }
  }
  return chunk;
}

}  // namespace cairn
