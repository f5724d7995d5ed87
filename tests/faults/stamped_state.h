// Training state whose every element tells which job saved it, and at which step.
#pragma once

#include <compare>

#include "core/plain_state.h"
#include "store/file_system.h"

namespace cairn::test {

/// Later ones are greater.
struct Stamp {
  int job = 0;
  int step = 0;

  auto operator<=>(const Stamp&) const = default;
  std::string text() const;
};

inline constexpr const char* kReferenceModel = "reference";

/// Two weights, and optimizer state that is sharded among the ranks. It may also have a model that never changes,
/// whose files are large enough to be shared.
class StampedState {
 public:
  explicit StampedState(int rank = 0, int world_size = 1, bool with_reference = false);

  void set(Stamp stamp);
  /// Of all that a load in this mode fills. Throws unless every element has the same.
  Stamp get(LoadMode mode) const;

  Mesh mesh;
  PlainState tracked;
};

/// Loads a checkpoint on one rank, with its optimizer state if it has any.
Stamp load_stamp(FileSystem& storage, const Path& checkpoint);

/// Shared, so that thousands of trials do not each search for the plugins.
PluginPath& installed_plugins();

}  // namespace cairn::test
