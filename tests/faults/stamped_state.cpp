#include "faults/stamped_state.h"

#include <cstring>

#include "base/checksum.h"
#include "base/fail.h"
#include "store/file_system.h"

namespace cairn::test {
namespace {

constexpr int64_t kElements = 10;
/// One weight goes on with noise that never changes, so that a delta gains from its base and needs it.
constexpr int64_t kNoise = 300;
/// The tensors after these are the reference's.
constexpr size_t kStampedTensors = 3;
constexpr int64_t kReferenceElements = 2000;

/// A float whose decimal digits are the job, the step, the tensor and the element's place in it.
float element(Stamp stamp, size_t tensor, int64_t place) {
  if (place >= kElements || tensor >= kStampedTensors)
    return static_cast<float>(static_cast<int32_t>(checksum(&place, sizeof place)));
  return static_cast<float>((stamp.job * 1000) + (stamp.step * 100) + (tensor * kElements) + place);
}

std::vector<std::byte> stamped(Stamp stamp, size_t tensor, const Slice& slice) {
  std::vector<std::byte> bytes(slice.count() * sizeof(float));
  for (int64_t i = 0; i < slice.count(); ++i) {
    const float value = element(stamp, tensor, slice.begin + i);
    std::memcpy(&bytes[i * sizeof value], &value, sizeof value);
  }
  return bytes;
}

}  // namespace

std::string Stamp::text() const { return fmt::format("job {}'s step {}", job, step); }

StampedState::StampedState(int rank, int world_size, bool with_reference)
    : mesh{.sharding = world_size}, tracked(mesh, rank) {
  tracked.add({.model = "default", .name = "v", .shape = {kElements + kNoise}});
  tracked.add({.model = "default", .name = "w", .shape = {kElements}});
  tracked.add({.model = "default", .name = "w", .slot = "exp_avg", .role = Role::slot, .shape = {kElements}},
              {.shape = {{kElements}}, .flat = Placement::Flat{}});
  if (!with_reference) return;
  for (const char* name : {"a", "b"})
    tracked.add({.model = kReferenceModel, .name = name, .shape = {kReferenceElements}});
}

void StampedState::set(Stamp stamp) {
  for (size_t i = 0; i < tracked.tensors.size(); ++i) {
    std::ranges::copy(stamped(stamp, i, tracked.tensors[i].slice), tracked.tensors[i].bytes.begin());
  }
}

Stamp StampedState::get(LoadMode mode) const {
  float first = 0;
  std::memcpy(&first, tracked.tensors[0].bytes.data(), sizeof first);
  const Stamp stamp{static_cast<int>(first) / 1000, static_cast<int>(first) % 1000 / 100};
  for (size_t i = 0; i < tracked.tensors.size(); ++i) {
    const PlainState::Tensor& tensor = tracked.tensors[i];
    if (mode == LoadMode::weights && !is_model_state(tensor.declaration.info.role)) continue;
    if (tensor.bytes == stamped(stamp, i, tensor.slice)) continue;
    fail(Kind::failed, "{} was loaded, but is not all of {}", tensor.declaration.info.title(), stamp.text());
  }
  return stamp;
}

Stamp load_stamp(FileSystem& storage, const Path& checkpoint) {
  const Summary summary = read_summary(storage, checkpoint);
  const LoadMode mode = summary.resumable ? LoadMode::train : LoadMode::weights;
  Alone alone;
  StampedState state(0, 1, is_folder(storage, checkpoint / kReferenceModel));
  Loader{storage, installed_plugins(), alone, state.mesh, state.tracked, Config().timeout}.load(checkpoint, mode);
  const Stamp stamp = state.get(mode);
  if (stamp.step != summary.progress.step) fail(Kind::failed, "{} holds {}", checkpoint.string(), stamp.text());
  return stamp;
}

PluginPath& installed_plugins() {
  static PluginPath plugins;
  return plugins;
}

}  // namespace cairn::test
