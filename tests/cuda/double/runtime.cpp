// Stands in for libcudart at link time. It has no call that waits for a whole device, so such a call would not link.
#include <sys/mman.h>

#include <cstring>

#include "cuda/double/machine.h"

using cairn::test::Machine;
using cairn::test::machine;

namespace {

thread_local int current_device = 0;
thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
thread_local cudaError_t last_error = cudaSuccess;

using Lock = std::unique_lock<std::mutex>;

/// A call that releases or drains something does so even when it reports an error.
enum class Releases : bool { no, yes };

cudaError_t call(const std::function<cudaError_t(Machine&, Lock&)>& body, Releases releases = Releases::no) {
  Machine& m = machine();
  Lock lock(m.mutex);
  cudaError_t result = m.faults.call-- == 0 ? cudaErrorUnknown : m.broken;
  if (result == cudaSuccess || releases == Releases::yes) {
    const cudaError_t own = body(m, lock);
    if (result == cudaSuccess) result = own != cudaSuccess ? own : m.broken;
  }
  if (result != cudaSuccess) last_error = result;
  m.changed.notify_all();
  return result;
}

cudaError_t misuse(const char* what) {
  machine().misuses.emplace_back(what);
  return cudaErrorInvalidValue;
}

int device_in_use() { return *machine().contexts.insert(current_device).first; }

Machine::Stream stream_for(cudaStream_t stream) {
  return stream != nullptr ? machine().streams.at(stream) : machine().default_streams.at(device_in_use());
}

template <typename Handle>
Handle new_handle() {
  return reinterpret_cast<Handle>(&machine().handles.emplace_back());
}

cudaError_t await(Machine& m, Lock& lock, cairn::test::Schedule::Mark mark) {
  m.changed.wait(lock, [&] { return !m.faults.stall_background || std::this_thread::get_id() == m.test_thread; });
  m.schedule.run_until(mark);
  return cudaSuccess;
}

}  // namespace

const char* cudaGetErrorName(cudaError_t error) {
  return error == cudaErrorUnknown ? "cudaErrorUnknown" : error == cudaErrorECCUncorrectable ? "ECC" : "other";
}
const char* cudaGetErrorString(cudaError_t /*error*/) { return "the double failed"; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaGetDevice(int* device) {
  return call([&](Machine&, Lock&) {
    *device = current_device;
    return cudaSuccess;
  });
}

cudaError_t cudaSetDevice(int device) {
  return call([&](Machine&, Lock&) {
    if (device >= Machine::kGpus) return cudaErrorInvalidDevice;
    current_device = device;
    device_in_use();
    return cudaSuccess;
  });
}

cudaError_t cudaMalloc(void** devPtr, size_t size) {
  return call([&](Machine& m, Lock&) {
    *devPtr = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    m.allocations[static_cast<std::byte*>(*devPtr)].resize(size);
    return cudaSuccess;
  });
}

cudaError_t cudaFree(void* devPtr) {
  const auto body = [&](Machine& m, Lock&) {
    const auto freed = m.allocations.extract(static_cast<std::byte*>(devPtr));
    if (freed) munmap(devPtr, freed.mapped().size());
    return cudaSuccess;
  };
  return call(body, Releases::yes);
}

cudaError_t cudaMallocHost(void** ptr, size_t size) {
  return call([&](Machine& m, Lock&) {
    *ptr = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    m.pinned[static_cast<std::byte*>(*ptr)] = {size};
    return cudaSuccess;
  });
}

cudaError_t cudaFreeHost(void* ptr) {
  const auto body = [&](Machine& m, Lock&) {
    const auto freed = m.pinned.extract(static_cast<std::byte*>(ptr));
    munmap(ptr, freed.mapped().size);
    return freed.mapped().copies == 0 ? cudaSuccess : misuse("freed pinned memory in mid-copy");
  };
  return call(body, Releases::yes);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}

cudaError_t cudaHostRegister(void* ptr, size_t size, unsigned flags) {
  const cudaError_t result = call([&](Machine& m, Lock&) {
    device_in_use();
    if (size == 0 || flags != cudaHostRegisterPortable) return misuse("pinned nothing, or for one device only");
    if (capture_mode != cudaStreamCaptureModeRelaxed) return misuse("pinned memory in a way that spoils a capture");
    const auto* const begin = static_cast<std::byte*>(ptr);
    for (const auto& [other, span] : m.pinned) {
      if (other < begin + size && begin < other + span.size) return misuse("pinned memory twice");
    }
    if (size > m.faults.most_pinned) return cudaErrorMemoryAllocation;
    m.pinned[begin] = {size};
    ++m.pin_calls;
    return cudaSuccess;
  });
  const Lock lock(machine().mutex);
  if (result != cudaSuccess) machine().pageable[static_cast<std::byte*>(ptr)] = size;
  return result;
}

cudaError_t cudaHostUnregister(void* ptr) {
  const auto body = [&](Machine& m, Lock&) {
    const auto span = m.pinned.extract(static_cast<std::byte*>(ptr));
    if (!span) return misuse("unpinned memory that is not pinned");
    if (msync(ptr, span.mapped().size, MS_ASYNC) != 0) return misuse("freed memory before unpinning it");
    return span.mapped().copies == 0 ? cudaSuccess : misuse("unpinned memory in mid-copy");
  };
  return call(body, Releases::yes);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned flags) {
  return call([&](Machine& m, Lock&) {
    if (flags != cudaStreamNonBlocking) return misuse("made a stream that takes turns with the default one");
    m.streams[*pStream = new_handle<cudaStream_t>()] = {m.schedule.add_stream(), device_in_use()};
    return cudaSuccess;
  });
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call([&](Machine& m, Lock&) { return m.streams.erase(stream) == 1 ? cudaSuccess : misuse("no such stream"); },
              Releases::yes);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call([&](Machine& m, Lock& lock) { return await(m, lock, m.schedule.mark(stream_for(stream).id)); },
              Releases::yes);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call([&](Machine& m, Lock&) {
    if (stream == nullptr ? m.faults.training_ignores_events : m.faults.copies_ignore_events) return cudaSuccess;
    m.schedule.queue(stream_for(stream).id, [] {}, m.events.at(event).mark);
    return cudaSuccess;
  });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return call([&](Machine& m, Lock&) {
    m.events[*event = new_handle<cudaEvent_t>()] = {device_in_use()};
    return cudaSuccess;
  });
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call([&](Machine& m, Lock&) { return m.events.erase(event) == 1 ? cudaSuccess : misuse("no such event"); },
              Releases::yes);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call([&](Machine& m, Lock&) {
    if (m.events.at(event).device != stream_for(stream).device) return misuse("recorded an event on another device");
    m.events.at(event).mark = m.schedule.mark(stream_for(stream).id);
    return cudaSuccess;
  });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call([&](Machine& m, Lock& lock) {
    return m.faults.host_ignores_events ? cudaSuccess : await(m, lock, m.events.at(event).mark);
  });
}

cudaError_t cudaMemcpyAsync(void* dst, const void* src, size_t count, cudaMemcpyKind kind, cudaStream_t stream) {
  return call([&](Machine& m, Lock&) {
    const bool to_host = kind == cudaMemcpyDeviceToHost;
    const bool from_host = kind == cudaMemcpyHostToDevice;
    void* const to = to_host ? dst : m.backing(dst, count);
    const void* const from = from_host ? src : m.backing(src, count);
    if (to == nullptr || from == nullptr) return misuse("copied beyond device memory");
    const void* const host = to_host ? dst : from_host ? src : nullptr;
    // A test makes its own copies to and from the host on the default stream.
    const bool is_cairns = host != nullptr && stream != nullptr;
    const bool is_pinned = is_cairns && m.pinned_at(host, count) != nullptr;
    if (is_cairns && !is_pinned && !m.is_pageable(host, count)) return misuse("copied with memory it never pinned");
    if (is_pinned) ++m.pinned_at(host, count)->copies;
    const size_t traffic = is_cairns && to_host ? count : 0;
    m.to_host.queued += traffic;
    m.to_host.most_queued = std::max(m.to_host.most_queued, m.to_host.queued);
    m.schedule.queue(stream_for(stream).id, [=, &m] {
      m.to_host.queued -= traffic;
      m.to_host.copied += traffic;
      if (is_pinned) {
        Machine::Pinned* const pinned = m.pinned_at(host, count);
        if (pinned == nullptr) return;
        --pinned->copies;
      }
      if (is_cairns && m.faults.copy-- == 0) m.broken = cudaErrorECCUncorrectable;
      if (m.broken == cudaSuccess) std::memcpy(to, from, count);
    });
    // As in CUDA, the call is done with pageable memory when it returns.
    if (is_cairns && !is_pinned) m.schedule.run_until(m.schedule.mark(stream_for(stream).id));
    return cudaSuccess;
  });
}
