#include "tracked_state/generators.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>
#include <fmt/format.h>

#include <set>

#include "adapter/tensor_memory.h"

namespace cairn {
namespace {

class TorchGenerator final : public RandomGenerator {
 public:
  explicit TorchGenerator(at::Generator generator) : generator_(std::move(generator)) {}

  std::string state() override {
    const std::scoped_lock lock(generator_.mutex());
    const at::Tensor bytes = generator_.get_state();
    return {static_cast<const char*>(bytes.const_data_ptr()), bytes.nbytes()};
  }

  void set_state(std::string state) override {
    const std::scoped_lock lock(generator_.mutex());
    generator_.set_state(at::from_blob(state.data(), {std::ssize(state)}, at::kByte));
  }

  void seed(uint64_t seed) override {
    const std::scoped_lock lock(generator_.mutex());
    generator_.set_current_seed(seed);
  }

 private:
  at::Generator generator_;
};

std::string device_kind(c10::DeviceType type) { return c10::DeviceTypeName(type, /*lower_case=*/true); }

}  // namespace

RandomGenerators default_generators(const std::vector<LocalTensor>& tensors) {
  RandomGenerators generators{
      {"cairn/random/cpu", std::make_shared<TorchGenerator>(at::detail::getDefaultCPUGenerator())}};
  std::map<c10::DeviceType, std::set<c10::DeviceIndex>> devices;
  for (const LocalTensor& tensor : tensors) {
    if (!tensor.memory) continue;
    if (const c10::Device device = device_of(*tensor.memory); !device.is_cpu())
      devices[device.type()].insert(device.index());
  }
  for (const auto& [type, indexes] : devices) {
    // Devices are numbered within the rank, since it may be given other GPUs next time.
    int count = 0;
    for (const c10::DeviceIndex index : indexes) {
      generators.emplace(fmt::format("cairn/random/{}.{}", device_kind(type), count++),
                         std::make_shared<TorchGenerator>(at::globalContext().defaultGenerator({type, index})));
    }
  }
  return generators;
}

Describe describe_generator(const at::Generator& generator) {
  // The value is named for the kind of device, since one kind cannot use another's state.
  return [name = device_kind(generator.device().type()),
          shared = std::make_shared<TorchGenerator>(generator)](Describer& describer) {
    const auto state = std::make_shared<std::string>(shared->state());
    describer.value(name, *state, Scope::per_rank);
    Description& description = describer.description();
    if (!description.loading()) return;
    // A new rank keeps its seed, since with the first rank's state it would draw the very same numbers. The
    // restorer is added even then, since it keeps `state` alive for the load to write to.
    description.restorers.emplace_back([shared, state, new_rank = description.stored->new_rank] {
      if (!new_rank) shared->set_state(*state);
    });
  };
}

}  // namespace cairn
