#include "shards/shards.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace cairn::plugin {
namespace {

std::string five_digits(size_t number) {
  const std::string digits = std::to_string(number);
  return std::string(5 - std::min<size_t>(digits.size(), 5), '0') + digits;
}

}  // namespace

std::vector<Shard> cut_into_shards(std::vector<Item> items, const DescribeItem& describe, uint64_t max_size) {
  std::vector<Shard> shards;
  SizeBound size;
  for (Item& item : items) {
    const SizeBound alone(describe(item));
    size = size + alone;
    if (shards.empty() || size.file() > max_size || size.header() > kMaxJsonSize) {
      shards.emplace_back();
      size = alone;
    }
    shards.back().items.push_back(std::move(item));
  }
  for (Shard& shard : shards) {
    // Every rank reads every count of steps. Strewn among the shards, each would cost it a whole block.
    const auto place = [](const Item& item) {
      return std::tuple(-item.dtype.bits, item.slice.extent.empty(), item.tensor);
    };
    if (!std::ranges::is_sorted(shard.items, {}, place)) std::ranges::sort(shard.items, {}, place);
  }
  return shards;
}

void number_shards(std::vector<Shard>& shards, const std::string& stem) {
  for (size_t i = 0; i < shards.size(); ++i) {
    shards[i].file = stem + "-" + five_digits(i + 1) + "-of-" + five_digits(shards.size()) + ".safetensors";
  }
}

void plan_shard(const Plan& plan, const Shard& shard) {
  for (Item item : shard.items) {
    item.label = shard.file;
    plan.add(item);
  }
}

uint64_t PlainFile::size() const {
  uint64_t size = header_size;
  for (const Entry& entry : entries) size += entry.byte_count();
  return size;
}

std::unique_ptr<Encoder> create_plain_file(const Save& save, const PlainFile& file) {
  return plain_encoder(save.sink(), file.name, file.size());
}

void write_shards(const Save& save, const DescribeItem& describe, const CreateFile& create,
                  const MetadataByModel& metadata) {
  for (uint64_t first = 0; first < save.item_count();) {
    PlainFile file{.name = save.item(first).label, .model = save.catalog()[save.item(first).tensor].model};
    uint64_t end = first;
    for (; end < save.item_count(); ++end) {
      const Item item = save.item(end);
      if (item.label != file.name) break;
      file.entries.push_back(describe(item));
    }

    const auto own = metadata.find(file.model);
    const std::string header = encode_header(file.entries, own != metadata.end() ? own->second : Metadata());
    file.header_size = header.size();
    const std::unique_ptr<Encoder> encoder = create(save, file);
    encoder->append(header);
    for (; first < end; ++first) save.for_each_piece(first, [&](Bytes bytes) { encoder->append(bytes); });
    encoder->close();
  }
}

}  // namespace cairn::plugin
