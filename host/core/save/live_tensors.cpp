#include "save/live_tensors.h"

#include <algorithm>

#include "base/checksum.h"
#include "save/torn_check.h"
#include "state/cast.h"

namespace cairn {

LiveTensors::LiveTensors(const Plan& plan, const std::vector<LocalTensor>& tensors, BounceBuffers& bounce)
    : plan_(plan), bounce_(bounce), sources_(tensors.size()) {
  for (const Plan::Move& move : plan.copies) add(tensors[move.local], move.local);
  for (const Plan::Route& route : plan.sends) {
    for (const Plan::Move& move : route.moves) add(tensors[move.local], move.local);
  }
  for (const std::shared_ptr<Device>& device : devices_) device->follow_training();
}

void LiveTensors::add(const LocalTensor& tensor, size_t local) {
  Source& source = sources_[local];
  if (source.memory) return;
  source = {.memory = tensor.memory,
            .device = tensor.memory->device(),
            .in_place = tensor.memory->in_place() ? tensor.memory->read() : nullptr,
            .size = plan_.held_bytes[local]};
  // A tensor that cannot be read in place is staged at once, since its fingerprint would take a whole copy anyway.
  source.constant_until_update = tensor.constant_until_update && source.in_place;
  if (source.device && std::ranges::count(devices_, source.device) == 0) devices_.push_back(source.device);
}

std::shared_ptr<const std::byte> LiveTensors::elements(const Plan::Move& move) {
  const Source& source = sources_[move.local];
  std::shared_ptr<const std::byte> all = source.in_place ? source.in_place : copy_of(move.local);
  const std::byte* const first = all.get() + (move.from * element_size(dtype_of(move)));
  return {std::move(all), first};
}

std::shared_ptr<const std::byte> LiveTensors::copy_of(size_t local) {
  constexpr uint64_t kMostBytes = uint64_t{64} << 20;
  const std::scoped_lock lock(mutex_);
  if (const auto found =
          std::find_if(copies_.rbegin(), copies_.rend(), [&](const Copy& copy) { return copy.local == local; });
      found != copies_.rend()) {
    return found->bytes;
  }
  // The latest copy is always kept, since other threads may still be reading from that tensor.
  while (copies_.size() > 64 || (copies_.size() > 1 && copied_bytes_ + sources_[local].size > kMostBytes)) {
    copied_bytes_ -= sources_[copies_.front().local].size;
    copies_.pop_front();
  }
  copies_.push_back({local, sources_[local].memory->read()});
  copied_bytes_ += sources_[local].size;
  return copies_.back().bytes;
}

void LiveTensors::pack(const Plan::Move& move, std::byte* destination) {
  const std::shared_ptr<const std::byte> from = elements(move);
  const std::shared_ptr<Device>& device = sources_[move.local].device;
  const Dtype dtype = dtype_of(move);
  if (!device) return cast(from.get(), dtype, destination, move.dtype, move.count);

  const std::shared_ptr<std::byte> buffer = bounce_.borrow(device);
  const uint64_t size = element_size(dtype);
  for (uint64_t done = 0, total = move.count; done < total;) {
    const uint64_t count = std::min(total - done, BounceBuffers::kSize / size);
    device->copy_to_host({buffer.get(), count * size}, from.get() + (done * size));
    device->wait();
    cast(buffer.get(), dtype, destination + (done * element_size(move.dtype)), move.dtype, count);
    done += count;
  }
}

void LiveTensors::start_packing(const Plan::Move& move, std::byte* pinned) {
  const std::shared_ptr<Device> device = copier_of(move);
  if (!device) return pack(move, pinned);
  device->copy_to_host({pinned, move.count * element_size(move.dtype)}, elements(move).get());
}

uint64_t LiveTensors::fingerprint(const Source& source) {
  return tensor_fingerprint(source.memory->version(), {source.in_place.get(), source.device ? 0 : source.size});
}

std::optional<uint64_t> LiveTensors::fingerprint_in_place(size_t local) const {
  const Source& source = sources_[local];
  if (!source.in_place) return std::nullopt;
  const auto address = reinterpret_cast<uintptr_t>(source.in_place.get());
  return checksum(&address, sizeof address, fingerprint(source));
}

void LiveTensors::watch_for_changes() {
  copies_.clear();
  for (Source& source : sources_) {
    if (source.constant_until_update) {
      source.fingerprint = fingerprint(source);
    } else {
      source = {};
    }
  }
}

std::optional<std::string> LiveTensors::release() {
  std::optional<std::string> changed;
  for (size_t local = 0; local < sources_.size() && !changed; ++local) {
    const Source& source = sources_[local];
    if (source.fingerprint && source.fingerprint != fingerprint(source))
      changed = plan_.declarations[local].info.title();
  }
  sources_.clear();
  copies_.clear();
  return changed;
}

}  // namespace cairn
