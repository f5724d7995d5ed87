#include "resumable/frozen.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <string>
#include <utility>

#include "resumable/training_state.h"

namespace cairn::plugin {
namespace {

/// The host shares no file that is this small.
constexpr uint64_t kTooSmallToShare = uint64_t{1} << 20;
/// Frozen tensors get one writer for each time that they hold this many bytes.
constexpr uint64_t kLeastForAWriter = uint64_t{8} << 20;

void narrow_to_few_writers(std::vector<WriteJob>& jobs) {
  std::map<uint32_t, uint64_t> bytes;  // by the id of the candidates
  for (const WriteJob& job : jobs) bytes[job.candidates.id] += job.bytes;
  for (WriteJob& job : jobs) {
    const uint64_t writers = std::max<uint64_t>(1, bytes[job.candidates.id] / kLeastForAWriter);
    job.candidates.count = static_cast<uint32_t>(std::min<uint64_t>(job.candidates.count, writers));
  }
}

}  // namespace

std::vector<uint32_t> balance_frozen_apart(const Catalog& catalog, std::span<const uint64_t> tensors,
                                           std::span<const WriteJob> jobs) {
  if (std::ranges::none_of(tensors, [&](uint64_t i) { return is_frozen(catalog[i]); })) return balance(jobs);

  // The other weights are balanced by themselves too. A file's name may count all the files of its stem, and should
  // not change when optimizer state appears.
  std::map<std::pair<bool, std::string>, std::vector<size_t>> pools;  // by whether frozen, and file stem
  for (size_t job = 0; job < jobs.size(); ++job) {
    const Tensor& tensor = catalog[tensors[job]];
    const bool has_own_pool = is_frozen(tensor) || tensor.role == CAIRN_ROLE_WEIGHT || tensor.role == CAIRN_ROLE_BUFFER;
    pools[{is_frozen(tensor), has_own_pool ? file_stem(tensor) : ""}].push_back(job);
  }

  std::vector<uint32_t> writers(jobs.size());
  for (const auto& [pool, positions] : pools) {
    std::vector<WriteJob> pooled;
    for (const size_t job : positions) pooled.push_back(jobs[job]);
    if (pool.first) narrow_to_few_writers(pooled);
    const std::vector<uint32_t> chosen = balance(pooled);
    for (size_t i = 0; i < chosen.size(); ++i) writers[positions[i]] = chosen[i];
  }
  return writers;
}

std::vector<Item> take_frozen(const Catalog& catalog, std::vector<Item>& items) {
  const auto changes = [&](const Item& item) { return !is_frozen(catalog[item.tensor]); };
  uint64_t bytes = 0;
  for (const Item& item : items) bytes += changes(item) ? 0 : item.byte_count();
  if (bytes <= kTooSmallToShare) return {};
  const auto tail = std::ranges::stable_partition(items, changes);
  std::vector<Item> frozen(std::make_move_iterator(tail.begin()), std::make_move_iterator(tail.end()));
  items.erase(tail.begin(), tail.end());
  return frozen;
}

}  // namespace cairn::plugin
