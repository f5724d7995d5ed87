#include "save/load_check.h"

#include <algorithm>
#include <array>
#include <functional>
#include <set>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "cairn/model_files.hpp"
#include "plugin/folder_tables.h"
#include "plugin/reader.h"

namespace cairn {
namespace {

/// Reads the ends of slices, many in one call to the plugin.
class EndReader {
 public:
  /// With `only_a_sample`, it reads the first and the last end of each batch, and a few between.
  EndReader(Reader& reader, bool only_a_sample, bool is_compressed)
      : reader_(reader), only_a_sample_(only_a_sample), is_compressed_(is_compressed) {}

  /// In compressed files, a slice is passed over unless it is `required` or far from the last that was read.
  void add(size_t tensor, const Slice& slice, bool required) {
    if (slice.count() == 0) return;
    unchecked_bytes_ += slice.count() * element_size((*reader_.catalog())[tensor].dtype);
    if (is_compressed_ && !required && unchecked_bytes_ < kCompressedStride) return;
    unchecked_bytes_ = 0;
    add_element(tensor, slice, slice.begin);
    if (slice.count() > 1) add_element(tensor, slice, slice.end - 1);
    if (requests_.size() >= kBatch) finish();
  }

  void add_every_part() {
    const Catalog& catalog = *reader_.catalog();
    // Parts that differ in one of these tend to lie in different files.
    std::set<std::tuple<std::string_view, Role, Catalog::RankSet>> seen;
    for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
      const Catalog::Entry& entry = catalog[tensor];
      if (entry.tied()) continue;
      catalog.for_each_part(tensor, Slice::whole(entry.shape), [&](const Catalog::Part& part) {
        add(tensor, part.slice, seen.emplace(entry.model, entry.role, part.replicas).second);
      });
    }
  }

  void finish() {
    if (only_a_sample_) thin_out();
    std::vector<Element> elements(requests_.size());
    for (size_t i = 0; i < elements.size(); ++i) requests_[i].destination = elements[i].bytes.data();
    reader_.read(std::exchange(requests_, {}));
  }

 private:
  static constexpr size_t kBatch = size_t{1} << 16;
  /// To give one element, a plugin decodes up to 512 KiB.
  static constexpr uint64_t kCompressedStride = uint64_t{64} << 20;

  /// Room for one of any dtype.
  struct alignas(16) Element {
    std::array<std::byte, 16> bytes;
  };

  void thin_out() {
    constexpr size_t kSample = 8;
    if (requests_.size() <= kSample) return;
    std::vector<Request> sample;
    sample.reserve(kSample);
    for (size_t i = 0; i < kSample; ++i) sample.push_back(requests_[i * (requests_.size() - 1) / (kSample - 1)]);
    requests_ = std::move(sample);
  }

  void add_element(size_t tensor, Slice slice, int64_t element) {
    slice.begin = element;
    slice.end = element + 1;
    requests_.push_back({tensor, std::move(slice)});
  }

  Reader& reader_;
  bool only_a_sample_;
  bool is_compressed_;
  uint64_t unchecked_bytes_ = 0;
  std::vector<Request> requests_;
};

/// Whether the files of a run's state are compressed. It looks beside the first model's tensors.
bool has_compressed_state(Store& store, const Path& staging, const Library& library, const Catalog& catalog) {
  if (!library.resumable() || catalog.size() == 0) return false;
  const Path folder = staging / catalog[0].model;
  return is_folder(store, folder) && std::ranges::any_of(store.list(folder), is_compressed_safetensors);
}

/// The same for one rank's files. With many ranks, a listing by each would be slow.
bool has_compressed_state(Store& store, const Path& staging, const Library& library, const std::vector<Item>& items) {
  if (!library.resumable() || items.empty()) return false;
  const std::string file = items.front().label + ".planes";
  return is_compressed_safetensors(file) && is_inner_name(file) && exists(store, staging / file);
}

void check_ends_load(Store& store, const Path& staging, const Library& library,
                     const std::shared_ptr<const Catalog>& stored, BaseWeights* base,
                     const std::function<bool()>& is_compressed, const std::function<void(EndReader&)>& add_slices) {
  if (!library.readable()) return;
  // Twice, since bytes can also go wrong on their way from the disk.
  for (const bool is_last_try : {false, true}) {
    try {
      const FolderReader folder = FolderReader::for_small_reads(store, staging);
      Reader reader({std::shared_ptr<void>(), &library}, folder, stored, base);
      // In a bucket, each end costs a request.
      EndReader ends(reader, folder.is_remote(), !folder.is_remote() && is_compressed());
      add_slices(ends);
      return ends.finish();
    } catch (const Error& error) {
      if (error.kind() == Kind::io) throw;
      if (!is_last_try) continue;
      fail(Kind::damaged,
           "the plugin {} cannot load what it has just written, so that is not committed. Use another plugin, and "
           "test this one with `cairn plugins check {}`. The load failed with: {}",
           library.name(), library.file().string(), error.what());
    }
  }
}

}  // namespace

void check_items_load(Store& store, const Path& staging, const Library& library,
                      const std::shared_ptr<const Catalog>& stored, const Catalog& planned,
                      const std::vector<Item>& items, BaseWeights* base) {
  const auto is_compressed = [&] { return has_compressed_state(store, staging, library, items); };
  check_ends_load(store, staging, library, stored, base, is_compressed, [&](EndReader& ends) {
    for (size_t i = 0; i < items.size(); ++i) {
      const Item& item = items[i];
      const bool starts_file = i == 0 || items[i - 1].label != item.label;
      ends.add(stored->find(planned[item.tensor].model, planned.key(item.tensor)).value(), item.slice, starts_file);
    }
  });
}

void check_all_loads(Store& store, const Path& staging, const Library& library,
                     const std::shared_ptr<const Catalog>& stored, BaseWeights* base) {
  const auto is_compressed = [&] { return has_compressed_state(store, staging, library, *stored); };
  check_ends_load(store, staging, library, stored, base, is_compressed, &EndReader::add_every_part);
}

void check_unpacked_loads(Store& store, const Path& staging, Checkpoint& source) {
  const Library& library = source.reader().plugin().library();
  try {
    check_all_loads(store, staging, library, source.reader().catalog(), nullptr);
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged || source.manifest()) throw;
    check_ends_load(store, staging, library, nullptr, nullptr, [] { return false; }, &EndReader::add_every_part);
    log::warning("the plugin {} reads the unpacked folder only without its {}. Delete that file to load it with Cairn.",
                 library.name(), kManifestName);
  }
}

}  // namespace cairn
