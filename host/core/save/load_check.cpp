#include "save/load_check.h"

#include <array>
#include <functional>
#include <utility>

#include "base/fail.h"
#include "base/log.h"
#include "plugin/reader.h"

namespace cairn {
namespace {

/// Reads the ends of slices, many in one call to the plugin.
class EndReader {
 public:
  /// With `only_a_sample`, it reads the first and the last end of each batch, and a few between.
  EndReader(Reader& reader, bool only_a_sample) : reader_(reader), only_a_sample_(only_a_sample) {}

  void add(size_t tensor, const Slice& slice) {
    if (slice.count() == 0) return;
    add_element(tensor, slice, slice.begin);
    if (slice.count() > 1) add_element(tensor, slice, slice.end - 1);
    if (requests_.size() >= kBatch) finish();
  }

  void add_every_part() {
    const Catalog& catalog = *reader_.catalog();
    for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
      if (catalog[tensor].tied()) continue;
      catalog.for_each_part(tensor, Slice::whole(catalog[tensor].shape),
                            [&](const Catalog::Part& part) { add(tensor, part.slice); });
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
  std::vector<Request> requests_;
};

void check_ends_load(Store& store, const Path& staging, const Library& library,
                     const std::shared_ptr<const Catalog>& stored, BaseWeights* base,
                     const std::function<void(EndReader&)>& add_slices) {
  if (!library.readable()) return;
  // Twice, since bytes can also go wrong on their way from the disk.
  for (const bool is_last_try : {false, true}) {
    try {
      const FolderReader folder = FolderReader::for_small_reads(store, staging);
      Reader reader({std::shared_ptr<void>(), &library}, folder, stored, base);
      // In a bucket, each end costs a request.
      EndReader ends(reader, folder.is_remote());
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
  check_ends_load(store, staging, library, stored, base, [&](EndReader& ends) {
    for (const Item& item : items) {
      const TensorInfo& info = planned[item.tensor];
      ends.add(stored->find(info.model, info.key()).value(), item.slice);
    }
  });
}

void check_all_loads(Store& store, const Path& staging, const Library& library,
                     const std::shared_ptr<const Catalog>& stored, BaseWeights* base) {
  check_ends_load(store, staging, library, stored, base, &EndReader::add_every_part);
}

void check_unpacked_loads(Store& store, const Path& staging, Checkpoint& source) {
  const Library& library = source.reader().plugin().library();
  try {
    check_all_loads(store, staging, library, source.reader().catalog(), nullptr);
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged || source.manifest()) throw;
    check_ends_load(store, staging, library, nullptr, nullptr, &EndReader::add_every_part);
    log::warning("the plugin {} reads the unpacked folder only without its {}. Delete that file to load it with Cairn.",
                 library.name(), kManifestName);
  }
}

}  // namespace cairn
