#include "common/planes/chunk.h"

#include <algorithm>
#include <memory>

#include "common/planes/kernels.h"

namespace cairn::plugin::planes {
namespace {

constexpr size_t kMaxChunkSize = kMaxPlanes * kPlaneSize;

struct Workspace {
  PlaneCoder coder;
  std::array<PlaneBuffer, kMaxPlanes> planes;
  std::array<uint8_t, kMaxChunkSize> differences;
  std::array<char, encoding_room(kMaxChunkSize)> other_form;
};

/// One for each thread, so that it stays in that core's cache from chunk to chunk.
Workspace& workspace() {
  thread_local const auto kept = std::make_unique_for_overwrite<Workspace>();
  return *kept;
}

/// Differences are integers, with no sign to move.
bool rotates(Form form) { return form == Form::whole; }

Bytes encode_as(Form form, Values bytes, size_t width, int level, char* room) {
  Output output(room);
  if (width == 1) {
    write_matched(bytes, level, output);
    return output.written();
  }
  Workspace& work = workspace();
  std::array<uint8_t*, kMaxPlanes> planes{};
  for (size_t i = 0; i < width; ++i) planes[i] = work.planes[i].data();
  const size_t count = bytes.size() / width;
  split(bytes.data(), count, width, rotates(form), planes.data());
  for (size_t i = 0; i < width; ++i) work.coder.write(work.planes[i], count, output);
  return output.written();
}

void decode_as(Form form, Bytes stored, size_t width, std::span<uint8_t> bytes) {
  Input input(stored);
  const size_t count = bytes.size() / width;
  if (width == 1) {
    const uint8_t* values = read_stream(input, count, bytes.data());
    if (values != bytes.data()) std::copy_n(values, count, bytes.data());
  } else {
    Workspace& work = workspace();
    std::array<const uint8_t*, kMaxPlanes> planes{};
    for (size_t i = 0; i < width; ++i) planes[i] = work.coder.read(input, count, work.planes[i]);
    join(planes.data(), count, width, rotates(form), bytes.data());
  }
  input.expect_end();
}

}  // namespace

EncodedChunk encode_chunk(Dtype dtype, Bytes plain, const char* base, int level, char* room) {
  const size_t width = plane_count(dtype);
  const Values bytes(reinterpret_cast<const uint8_t*>(plain.data()), plain.size());
  const Bytes whole = encode_as(Form::whole, bytes, width, level, room);
  if (base == nullptr) return {Form::whole, whole};

  Workspace& work = workspace();
  subtract(bytes.data(), reinterpret_cast<const uint8_t*>(base), bytes.size() / width, width, work.differences.data());
  const Bytes difference =
      encode_as(Form::difference, {work.differences.data(), bytes.size()}, width, level, work.other_form.data());
  if (whole.size() <= difference.size()) return {Form::whole, whole};
  return {Form::difference, {room, difference.copy(room, difference.size())}};
}

void decode_chunk(Dtype dtype, const EncodedChunk& chunk, std::span<char> plain) {
  const size_t width = plane_count(dtype);
  const std::span bytes(reinterpret_cast<uint8_t*>(plain.data()), plain.size());
  if (chunk.form == Form::whole) return decode_as(chunk.form, chunk.stored, width, bytes);

  const std::span differences(workspace().differences.data(), bytes.size());
  decode_as(chunk.form, chunk.stored, width, differences);
  add(differences.data(), bytes.size() / width, width, bytes.data());
}

}  // namespace cairn::plugin::planes
