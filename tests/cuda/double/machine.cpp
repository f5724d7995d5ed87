#include "cuda/double/machine.h"

#include "cuda/gpu_test.h"

namespace cairn::test {
namespace {

/// The entry of a map by address whose span holds [address, address + size).
template <typename Map>
auto holder(Map& spans, const void* address, size_t size, const auto& size_of) {
  const auto* const begin = static_cast<const std::byte*>(address);
  auto found = spans.upper_bound(begin);
  if (found == spans.begin()) return spans.end();
  --found;
  return begin + size <= found->first + size_of(found->second) ? found : spans.end();
}

}  // namespace

std::unique_ptr<Machine>& Machine::current() {
  static std::unique_ptr<Machine> machine;
  return machine;
}

Machine::Machine() {
  for (int device = 0; device < kGpus; ++device) default_streams.push_back({schedule.add_stream(), device});
}

void Machine::adjust(const std::function<void(Faults&)>& change) {
  const std::scoped_lock lock(mutex);
  change(faults);
  changed.notify_all();
}

void Machine::wait_until(const std::function<bool()>& reached) {
  std::unique_lock lock(mutex);
  changed.wait(lock, reached);
}

std::byte* Machine::backing(const void* address, size_t size) {
  const auto found = holder(allocations, address, size, [](const Bytes& bytes) { return bytes.size(); });
  if (found == allocations.end()) return nullptr;
  return found->second.data() + (static_cast<const std::byte*>(address) - found->first);
}

Machine::Pinned* Machine::pinned_at(const void* address, size_t size) {
  const auto found = holder(pinned, address, size, [](const Pinned& span) { return span.size; });
  return found != pinned.end() ? &found->second : nullptr;
}

bool Machine::is_pageable(const void* address, size_t size) {
  return holder(pageable, address, size, std::identity()) != pageable.end();
}

void GpuTest::SetUp() { Machine::current() = std::make_unique<Machine>(); }

void GpuTest::TearDown() {
  EXPECT_EQ(machine().misuses, std::vector<std::string>());
  EXPECT_EQ(machine().pinned.size(), 0);
  EXPECT_EQ(machine().events.size(), 0);
  EXPECT_EQ(machine().streams.size(), 0);
}

// Here everything is late.
void keep_busy(cudaStream_t /*stream*/) {}

}  // namespace cairn::test
