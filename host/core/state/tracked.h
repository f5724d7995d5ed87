#pragma once

#include <functional>
#include <set>

#include "state/local_state.h"
#include "state/lookup.h"

namespace cairn {

/// What a checkpoint offers one rank. In `weights` mode there are no values. It owns its values, so that a copy of it
/// can still be read when the load is applied.
struct Stored {
  LoadMode mode;
  const Lookup& tensors;  ///< lasts until the load has been applied
  Values values;
  Values rank_values;  ///< the first rank's, if this one is new
  bool new_rank = false;
  int64_t step = 0;
  bool is_foreign = false;  ///< another program wrote it
};

/// A load that has been prepared, and has changed nothing yet.
struct Restore {
  std::vector<LocalTensor> tensors;   ///< to be filled
  std::vector<std::string> problems;  ///< a line for each value that cannot be restored
  std::function<void()> apply;        ///< restores the values, once the tensors are filled
  std::vector<size_t> declined;       ///< stored per-rank tensors that only other ranks had, which are no mismatch
};

struct TrackedOptimizer {
  std::string model;
  std::string name;  ///< empty for a model's own optimizer
  std::string kind;
  std::vector<std::string> parameters;  ///< in its own order
  std::vector<size_t> groups;           ///< how many parameters each has. A custom optimizer in C++ has no groups.
  Values settings;                      ///< each as the first group that has it

  /// For messages.
  std::string title() const { return "the optimizer" + (name.empty() ? "" : " '" + name + "'") + " of " + model; }
};

/// What a rank tracks, as far as it takes to find the same things in another program's checkpoint.
struct Expected {
  std::vector<std::string> models;
  std::vector<std::string> objects;                        ///< all that are no models
  std::set<std::pair<std::string, std::string>> children;  ///< a model, and how a name of its weights starts
  std::vector<TrackedOptimizer> optimizers;
  Values rank_values;  ///< as a save would store them now
};

/// All that a rank checkpoints.
class Tracked {
 public:
  virtual ~Tracked() = default;

  /// The names of all tracked objects.
  virtual std::vector<std::string> names() const = 0;
  /// The names of those that are models.
  virtual std::vector<std::string> models() const = 0;
  virtual std::vector<Attachment> attachments() const = 0;
  /// The state of the named objects, or of all if `names` is empty. No tensor is copied.
  virtual LocalState capture(const std::vector<std::string>& names) = 0;
  /// Prepares to load the same objects.
  virtual Restore prepare(const std::vector<std::string>& names, const Stored& stored) = 0;
  virtual Expected expect() { return {.models = models()}; }
};

}  // namespace cairn
