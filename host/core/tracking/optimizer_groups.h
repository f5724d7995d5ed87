#pragma once

#include "tracking/object_describer.h"

namespace cairn {

struct Hyperparameter {
  std::string name;
  Value current;
  std::optional<Value> configured;  ///< what it was before any scheduler ran, if that is known
};

/// Saves and restores the hyperparameters of one optimizer's parameter groups. A group is known by the names of its
/// parameters, since the order of the groups and a rank's share of them may change from one run to the next.
class OptimizerGroups {
 public:
  explicit OptimizerGroups(ObjectDescriber& model);

  /// Stores a group with these parameters, of which there is at least one. Give them in the optimizer's order,
  /// except in an outline.
  ///
  /// During a load, this gives the hyperparameters to restore. One whose configured value differs from the stored run's
  /// is left out and logged, because the user has edited it and means the new value.
  Values describe(std::vector<std::string> parameters, const std::vector<Hyperparameter>& hyperparameters);

  /// All that the checkpoint has for the group with these parameters, configured values included.
  Values stored_values(std::vector<std::string> parameters) const;

 private:
  Values values_to_restore(const Values& stored, const std::vector<Hyperparameter>& hyperparameters) const;

  ObjectDescriber& model_;
  std::string prefix_;
  /// By a stored parameter's name, the start of the keys of its group's values.
  std::map<std::string, std::string> stored_groups_;
};

}  // namespace cairn
