// What every call to the CUDA runtime needs: the right current device, and a check of the result.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <string_view>

namespace cairn::cuda {

/// Throws unless `result` is success. `action` completes "could not ...".
void check(cudaError_t result, int device, std::string_view action);

/// For a destructor: makes `call` even if the device cannot be selected, and logs any failure.
void clean_up(int device, std::string_view action, const std::function<cudaError_t()>& call) noexcept;

/// Says that the calling thread is the program's, not one of Cairn's.
void note_training_thread();

/// Makes a device the calling thread's current one. Only a training thread gets its own back afterwards. Any other
/// would go back to device 0, and to select a device is to create a context there, at hundreds of megabytes a rank.
class OnDevice {
 public:
  explicit OnDevice(int device);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  int device_;
  int previous_;
};

}  // namespace cairn::cuda
