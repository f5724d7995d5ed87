#include "cuda/calls.h"

#include <optional>

#include "base/fail.h"
#include "base/log.h"

namespace cairn::cuda {
namespace {

thread_local bool is_training_thread = false;

std::string_view remedy_for(cudaError_t result) {
  switch (result) {
    case cudaErrorMemoryAllocation:
      return " Free some memory, or pin less of it by setting staging_limit.";
    case cudaErrorInsufficientDriver:
    case cudaErrorNoDevice:
      return " See that nvidia-smi lists the GPU, with a CUDA version no older than this build's.";
    case cudaErrorIllegalAddress:
    case cudaErrorLaunchFailure:
    case cudaErrorAssert:
      return " An earlier kernel may be the cause: CUDA_LAUNCH_BLOCKING=1 shows which.";
    default:
      return "";
  }
}

std::string take_error(cudaError_t result, int device, std::string_view action) {
  // This clears the error. Otherwise LibTorch would find it after its next kernel, and blame that.
  cudaGetLastError();
  return fmt::format("GPU {} could not {}: {} ({}).{}", device, action, cudaGetErrorString(result),
                     cudaGetErrorName(result), remedy_for(result));
}

void warn_of(cudaError_t result, int device, std::string_view action) {
  // The runtime unloads when the process ends, and the driver then frees everything.
  if (result == cudaSuccess || result == cudaErrorCudartUnloading) return;
  log::warning("{}", take_error(result, device, action));
}

}  // namespace

void check(cudaError_t result, int device, std::string_view action) {
  if (result != cudaSuccess) fail(Kind::failed, "{}", take_error(result, device, action));
}

void clean_up(int device, std::string_view action, const std::function<cudaError_t()>& call) noexcept {
  std::optional<OnDevice> selected;
  try {
    selected.emplace(device);
  } catch (const Error& error) {
    // The call is given the stream, event or memory that it acts on, so it also works on another current device.
    log::debug("{}", error.what());
  }
  warn_of(call(), device, action);
}

void note_training_thread() { is_training_thread = true; }

OnDevice::OnDevice(int device) : device_(device), previous_(device) {
  if (is_training_thread) check(cudaGetDevice(&previous_), device, "learn the current device");
  check(cudaSetDevice(device), device, "be selected");
}

OnDevice::~OnDevice() {
  if (previous_ != device_) warn_of(cudaSetDevice(previous_), previous_, "be selected again");
}

}  // namespace cairn::cuda
