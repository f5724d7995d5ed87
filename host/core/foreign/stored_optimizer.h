#pragma once

#include "foreign/contents.h"

namespace cairn {

/// An optimizer's `state_dict`, found within a checkpoint's contents.
struct StoredOptimizer {
  using Items = std::map<std::string, const Node*>;

  struct Parameter {
    std::string name;  ///< empty if only its position is known
    Items state;
  };

  struct Group {
    std::vector<Parameter> parameters;  ///< at least one
    Items settings;
  };

  const Node* node = nullptr;
  std::vector<Group> groups;
  /// Whether the order of the parameters is the optimizer's own.
  bool has_positions = false;
  /// Keys of `state` that are no parameter of any group.
  std::vector<const Node*> strays;

  std::vector<const Parameter*> parameters() const;
  bool has_names() const;
  /// What the commands list it under.
  std::string key() const { return node->path.empty() ? "optimizer" : node->path; }
  /// For messages: "'optimizer'".
  std::string title() const;
};

/// In the order in which they were saved.
std::vector<StoredOptimizer> find_optimizers(const Node& top);

}  // namespace cairn
