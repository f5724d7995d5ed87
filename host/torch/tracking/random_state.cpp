#include "tracking/random_state.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>
#include <fmt/format.h>

#include <set>

#include "base/checksum.h"
#include "tracking/tensor_memory.h"

namespace cairn {

RandomState::RandomState(const std::vector<LocalTensor>& tensors) {
  generators_.emplace("cairn/random/cpu", at::detail::getDefaultCPUGenerator());
  std::map<c10::DeviceType, std::set<c10::DeviceIndex>> devices;
  for (const LocalTensor& tensor : tensors) {
    if (!tensor.memory) continue;
    if (const c10::Device place = place_of(*tensor.memory); !place.is_cpu())
      devices[place.type()].insert(place.index());
  }
  for (const auto& [type, indexes] : devices) {
    int count = 0;
    for (const c10::DeviceIndex index : indexes) {
      generators_.emplace(fmt::format("cairn/random/{}.{}", c10::DeviceTypeName(type, /*lower_case=*/true), count++),
                          at::globalContext().defaultGenerator({type, index}));
    }
  }
}

void RandomState::store(Values& rank_values) const {
  for (const auto& [name, shared] : generators_) {
    at::Generator generator = shared;
    const std::scoped_lock lock(generator.mutex());
    const at::Tensor state = generator.get_state();
    rank_values[name] = std::string(static_cast<const char*>(state.const_data_ptr()), state.nbytes());
  }
}

void RandomState::restore(const Stored& stored, int64_t seed, int rank) const {
  const std::array<int64_t, 3> identity{seed, stored.step, rank};
  uint64_t fresh_seed = checksum(identity.data(), sizeof identity);
  for (const auto& [name, shared] : generators_) {
    at::Generator generator = shared;
    const std::scoped_lock lock(generator.mutex());
    const auto saved = stored.rank_values.find(name);
    if (stored.new_rank || saved == stored.rank_values.end()) {
      generator.set_current_seed(fresh_seed);
    } else {
      std::string bytes = std::get<std::string>(saved->second);
      generator.set_state(at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte));
    }
    fresh_seed = checksum(name.data(), name.size(), fresh_seed);
  }
}

}  // namespace cairn
