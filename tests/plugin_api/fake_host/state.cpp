#include "fake_host/state.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <span>
#include <utility>

namespace cairn::test {

State::State(uint32_t world_size, std::vector<FakeTensor> tensors) : tensors_(std::move(tensors)) {
  Ranks all(world_size);
  std::iota(all.begin(), all.end(), 0U);
  for (const uint32_t rank : all) coordinates.push_back({.data = rank});
  const cairn_ranks everyone = intern(all);

  for (FakeTensor& tensor : tensors_) {
    std::vector<cairn_part>& parts = parts_.emplace_back();
    cairn_ranks holders = everyone;
    if (tensor.parts.empty()) {
      parts.push_back(
          {sizeof(cairn_part), tensor.parts.emplace_back(FakePart{Slice::whole(tensor.shape)}).slice.abi(), everyone});
    } else {
      std::set<uint32_t> holding;
      for (const FakePart& part : tensor.parts) {
        parts.push_back({sizeof(cairn_part), part.slice.abi(), intern(part.replicas)});
        holding.insert(part.replicas.begin(), part.replicas.end());
      }
      holders = intern({holding.begin(), holding.end()});
    }
    described_.push_back({sizeof(cairn_tensor), tensor.role, tensor.model.c_str(), tensor.key.c_str(), "",
                          tensor.key.c_str(), tensor.dtype, static_cast<uint32_t>(tensor.shape.size()),
                          tensor.shape.data(), tensor.tied_to, holders, nullptr});
  }
  for (const cairn_tensor& tensor : described_) pointers_.push_back(&tensor);

  // It offers every part, as the ABI allows, so a plugin must test the overlap itself.
  const auto visit_parts = [](void* context, uint64_t tensor, const cairn_slice* /*wanted*/,
                              cairn_status (*visit)(void*, const cairn_part*), void* user) -> cairn_status {
    for (const cairn_part& part : static_cast<State*>(context)->parts_[tensor]) {
      if (const cairn_status status = visit(user, &part)) return status;
    }
    return CAIRN_OK;
  };
  catalog_ = {sizeof catalog_, world_size, coordinates.data(), pointers_.size(), pointers_.data(), this, visit_parts};
}

const cairn_catalog& State::catalog(uint32_t rank) {
  for (size_t i = 0; i < described_.size(); ++i) {
    described_[i].held = nullptr;
    for (const cairn_part& part : parts_[i]) {
      if (std::ranges::binary_search(std::span(part.replicas.ranks, part.replicas.count), rank)) {
        described_[i].held = &part;
      }
    }
  }
  return catalog_;
}

std::string State::bytes(uint64_t tensor, const Slice& slice, Dtype dtype) const {
  const Shape& shape = tensors_[tensor].shape;
  std::string bytes;
  for (int64_t in_box = slice.begin; in_box < slice.end; ++in_box) {
    int64_t place = 0;
    int64_t rest = in_box;
    int64_t stride = 1;
    for (size_t d = shape.size(); d-- > 0; stride *= shape[d]) {
      place += (slice.offset[d] + (rest % slice.extent[d])) * stride;
      rest /= slice.extent[d];
    }
    const uint64_t value = (static_cast<uint64_t>(place) + (tensor << 40) + 1) * 0x9E3779B97F4A7C15U;
    for (uint64_t byte = 0; byte < element_size(dtype); ++byte) bytes += static_cast<char>(value >> (56 - (8 * byte)));
  }
  return bytes;
}

cairn_ranks State::intern(const Ranks& ranks) {
  const auto& [kept, id] = *sets_.try_emplace(ranks, static_cast<uint32_t>(sets_.size())).first;
  return {kept.data(), static_cast<uint32_t>(kept.size()), id};
}

std::vector<FakePart> flat_parts(const Shape& shape, uint32_t ranks) {
  std::vector<FakePart> parts;
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    Slice slice = Slice::whole(shape);
    slice.begin = slice.end * rank / ranks;
    slice.end = slice.end * (rank + 1) / ranks;
    parts.push_back({slice, {rank}});
  }
  return parts;
}

}  // namespace cairn::test
