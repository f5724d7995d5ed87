#include "parallel/gpu_choice.h"

#include <algorithm>

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"

namespace cairn::trainer {

bool uses_gpus(DeviceChoice choice, const GpuCensus& census) {
  if (choice == DeviceChoice::cpu) return false;
  if (choice == DeviceChoice::automatic && std::ranges::max(census.visible) <= 0) return false;
  constexpr const char* kOtherwise = R"(or set train.device = "cpu".)";
  for (size_t rank = 0; rank < census.visible.size(); ++rank) {
    const int64_t visible = census.visible[rank];
    if (visible == kNoCudaInLibTorch) {
      fail(Kind::usage, "this build cannot train on GPUs: its LibTorch has no CUDA. Use `make build-cuda`, {}",
           kOtherwise);
    }
    if (visible == 0) {
      fail(Kind::usage, "rank {} finds no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, {}", rank, kOtherwise);
    }
    if (census.local_ranks[rank] >= visible) {
      fail(Kind::usage,
           "too few GPUs: rank {} needs GPU {} of its machine (LOCAL_RANK, from 0), but sees {}. Start one rank a "
           "GPU and let each see them all, {}",
           rank, census.local_ranks[rank], count_of(visible, "GPU"), kOtherwise);
    }
  }
  return true;
}

int64_t local_rank(int rank) {
  const std::string text = environment_variable("LOCAL_RANK");
  if (text.empty()) return rank;
  const int64_t number = parse_integer(text).value_or(-1);
  if (number < 0) {
    fail(Kind::usage, "the environment variable LOCAL_RANK must be this rank's number on its machine, not '{}'", text);
  }
  return number;
}

}  // namespace cairn::trainer
