#include "torch_files/checked_reads.h"

#include <libdeflate.h>

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "torch_files/zip_archive.h"

namespace cairn::plugin::torch_files {
namespace {

using RangeSpan = std::span<const StorageRange>;

/// Cuts sorted ranges into the runs for which `key` is the same.
template <typename Key>
std::vector<RangeSpan> runs_with_same(RangeSpan ranges, Key key) {
  std::vector<RangeSpan> runs;
  for (const StorageRange& range : ranges) {
    if (runs.empty() || key(range) != key(runs.back().front())) runs.emplace_back(&range, 0);
    runs.back() = {runs.back().data(), runs.back().size() + 1};
  }
  return runs;
}

void read_from_one_file(const Source& source, RangeSpan ranges) {
  std::vector<Range> in_file;
  in_file.reserve(ranges.size());
  for (const StorageRange& range : ranges) {
    range.storage->find_start();
    in_file.push_back({range.storage->start + range.offset, range.count, range.destination});
  }
  source.read(ranges.front().storage->file, in_file);
}

void add_to_running_crc(const Source& source, RangeSpan ranges) {
  Storage& storage = *ranges.front().storage;
  if (storage.is_verified()) return;
  for (const StorageRange& range : ranges) {
    const uint64_t end = range.offset + range.count;
    if (range.offset > storage.summed || end <= storage.summed) continue;
    const char* fresh = range.destination + (storage.summed - range.offset);
    storage.running_crc = libdeflate_crc32(storage.running_crc, fresh, end - storage.summed);
    storage.summed = end;
  }
  if (storage.summed < storage.size || storage.running_crc == storage.crc) return;
  storage.summed = storage.running_crc = 0;
  report_wrong_crc(source, storage);
}

}  // namespace

void read_ranges(Host host, const Source& source, std::vector<StorageRange> ranges, Unverified& unverified) {
  std::ranges::sort(
      ranges, {}, [](const StorageRange& range) { return std::tie(range.storage->file, range.storage, range.offset); });
  const auto files = runs_with_same(ranges, [](const auto& range) { return std::string_view(range.storage->file); });
  host.parallel_for(files.size(), [&](uint64_t i) { read_from_one_file(source, files[i]); });

  const auto storages = runs_with_same(ranges, [](const auto& range) { return range.storage; });
  host.parallel_for(storages.size(), [&](uint64_t i) { add_to_running_crc(source, storages[i]); });
  for (const RangeSpan of_storage : storages) {
    if (!of_storage.front().storage->is_verified()) unverified.insert(of_storage.front().storage);
  }
}

void verify(Host host, const Source& source, const Unverified& storages) {
  constexpr uint64_t kBufferSize = uint64_t{16} << 20;
  uint64_t left = 0;
  for (const Storage* storage : storages) left += storage->is_verified() ? 0 : storage->size - storage->summed;
  std::vector<char> buffer(std::min(left, kBufferSize));

  std::vector<StorageRange> batch;
  uint64_t used = 0;
  const auto flush = [&] {
    Unverified ignored;
    read_ranges(host, source, std::exchange(batch, {}), ignored);
    used = 0;
  };
  for (Storage* storage : storages) {
    if (storage->is_verified()) continue;
    for (uint64_t offset = storage->summed; offset < storage->size;) {
      const uint64_t count = std::min(storage->size - offset, buffer.size() - used);
      batch.push_back({storage, offset, count, buffer.data() + used});
      offset += count;
      used += count;
      if (used == buffer.size()) flush();
    }
  }
  if (!batch.empty()) flush();
}

}  // namespace cairn::plugin::torch_files
