#include "store/copy_files.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/thread_pool.h"
#include "store/earlier_file.h"

namespace cairn {
namespace {

/// Reads whole blocks. It tries twice, since bytes can also go wrong on their way.
bool read_sound_blocks(File& file, const FileRecord& record, uint64_t offset, uint64_t count, const Pages& buffer) {
  const auto read_once = [&] {
    if (file.read(offset, {buffer.data(), round_up(count, kDirectAlignment)}) < count) return false;
    for (uint64_t done = 0; done < count; done += kBlockSize) {
      const uint64_t sum = checksum(buffer.data() + done, std::min(kBlockSize, count - done));
      if (sum != record.blocks[(offset + done) / kBlockSize]) return false;
    }
    return true;
  };
  for (int tries = 0; tries < 2; ++tries) {
    if (read_once()) return true;
  }
  return false;
}

void for_each_chunk(Store& store, uint64_t size, const std::function<void(uint64_t, uint64_t, const Pages&)>& task) {
  store.io_threads().for_each(round_up(size, kChunkSize) / kChunkSize, [&](size_t index) {
    const uint64_t offset = index * kChunkSize;
    task(offset, std::min(kChunkSize, size - offset), *borrow_chunk());
  });
}

void copy_one_file(Store& store, const Path& from, const Path& to, const FileRecord& record) {
  const std::unique_ptr<File> source = store.open(from, Access::direct);
  const std::unique_ptr<File> copy = store.create(to, Access::direct);
  if (record.size > kChunkSize) copy->reserve(round_up(record.size, kDirectAlignment));
  for_each_chunk(store, record.size, [&](uint64_t offset, uint64_t count, const Pages& buffer) {
    if (!read_sound_blocks(*source, record, offset, count, buffer)) {
      fail(Kind::io, "{} has arrived damaged: bytes {} to {} do not match their checksums", from.string(), offset,
           offset + count);
    }
    // Direct I/O takes only whole pages.
    const uint64_t padded = round_up(count, kDirectAlignment);
    std::memset(buffer.data() + count, 0, padded - count);
    copy->write(offset, {buffer.data(), padded});
  });
  copy->truncate(record.size);
  copy->sync();
}

bool share_if_same(Store& store, const Path& earlier, const Path& to, const FileRecord& record) {
  if (!is_worth_sharing(record, store.sharing_threshold()) || !has_recorded_bytes(store, earlier, record)) return false;
  try {
    if (!store.share(earlier, to)) return false;
    // The count of its links is the file's own, and syncing the folder need not write that.
    store.open(earlier, Access::direct)->sync();
    return true;
  } catch (const Error& error) {
    log::debug("{}", error.what());
    store.remove(to);
    return false;
  }
}

}  // namespace

bool has_recorded_bytes(Store& store, const Path& path, const FileRecord& record) {
  try {
    if (store.status(path, Store::Links::keep).size != record.size) return false;
    const std::unique_ptr<File> file = store.open(path, Access::direct);
    // A file of other weights differs at once, so one block is tried before many are read ahead.
    std::atomic<bool> is_sound =
        read_sound_blocks(*file, record, 0, std::min(kBlockSize, record.size), *borrow_chunk());
    for_each_chunk(store, record.size, [&](uint64_t offset, uint64_t count, const Pages& buffer) {
      if (is_sound && !read_sound_blocks(*file, record, offset, count, buffer)) is_sound = false;
    });
    return is_sound;
  } catch (const Error& error) {
    log::debug("{}", error.what());
    return false;
  }
}

void copy_files(Store& store, const Path& from, const Path& to, const std::vector<FileRecord>& files,
                const Path& earlier, const std::vector<FileRecord>& arrived) {
  std::set<Path> folders;  // each comes before those within it
  for (const FileRecord& file : files) {
    for (Path folder = to / file.name; folder != to;) folders.insert(folder = folder.parent_path());
  }
  for (const Path& folder : folders) store.make_folder(folder);
  store.io_threads().for_each(files.size(), [&](size_t index) {
    const FileRecord& file = files[index];
    if (const auto there = std::ranges::find(arrived, file.name, &FileRecord::name); there != arrived.end()) {
      if (there->size == file.size && there->blocks == file.blocks) return;
      log::warning("{} has arrived damaged, so it is fetched again", (from / file.name).string());
      store.remove(to / file.name);
    }
    if (!earlier.empty() && share_if_same(store, earlier / file.name, to / file.name, file)) return;
    copy_one_file(store, from / file.name, to / file.name, file);
  });
  for (const Path& folder : folders) store.sync_folder(folder);
}

}  // namespace cairn
