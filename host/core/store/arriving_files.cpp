#include "store/arriving_files.h"

#include <algorithm>
#include <cstring>

#include "base/checksum.h"
#include "base/thread_pool.h"

namespace cairn {
namespace {

/// Gives the checksums of its blocks.
std::vector<uint64_t> write_piece(File& file, const FilePiece& piece) {
  std::byte* const bytes = piece.chunk->data();
  std::vector<uint64_t> checksums;
  for (uint64_t done = 0; done < piece.count; done += kBlockSize) {
    checksums.push_back(checksum(bytes + done, std::min(kBlockSize, piece.count - done)));
  }
  // Direct I/O takes only whole pages.
  const uint64_t padded = round_up(piece.count, kDirectAlignment);
  std::memset(bytes + piece.count, 0, padded - piece.count);
  file.write(piece.offset, {bytes, padded});
  return checksums;
}

}  // namespace

/// The pool starts its tasks in order, so one may wait for those before it.
void ArrivingFiles::add(const std::string& name, FilePiece piece) {
  Arriving& arriving = files_[name];
  const auto submit = [&](std::function<void()> task) {
    arriving.tasks.emplace_back(store_.io_threads().submit(std::move(task)));
  };
  if (arriving.tasks.empty()) {
    submit([this, &arriving, name, size = piece.expected_size] { arriving.file = create(name, size); });
  }
  if (piece.is_end()) {
    arriving.size = piece.offset;
    submit([&arriving, earlier = arriving.tasks] {
      for (const std::shared_future<void>& task : earlier) task.get();
      arriving.file->truncate(arriving.size);
      arriving.file->sync();
      arriving.file.reset();
    });
  } else {
    submit([&arriving, &checksums = arriving.checksums.emplace_back(), created = arriving.tasks.front(),
            piece = std::move(piece)] {
      created.get();
      checksums = write_piece(*arriving.file, piece);
    });
  }
}

std::unique_ptr<File> ArrivingFiles::create(const std::string& name, uint64_t expected_size) const {
  Path folder = folder_;
  store_.make_folder(folder);
  for (const Path& part : Path(name).parent_path()) store_.make_folder(folder /= part);
  std::unique_ptr<File> file = store_.create(folder_ / name, Access::direct);
  if (expected_size > kChunkSize) file->reserve(round_up(expected_size, kDirectAlignment));
  return file;
}

void ArrivingFiles::wait() const {
  for (const auto& [name, arriving] : files_) {
    for (const std::shared_future<void>& task : arriving.tasks) task.wait();
  }
}

std::vector<FileRecord> ArrivingFiles::finish() {
  wait();
  std::vector<FileRecord> records;
  for (const auto& [name, arriving] : files_) {
    arriving.tasks.back().get();
    FileRecord& record = records.emplace_back(FileRecord{.name = name, .size = arriving.size});
    for (const std::vector<uint64_t>& some : arriving.checksums) {
      record.blocks.insert(record.blocks.end(), some.begin(), some.end());
    }
  }
  return records;
}

}  // namespace cairn
