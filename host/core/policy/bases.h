// Which checkpoints are the bases of deltas, and so may be neither pruned nor replaced.
#pragma once

#include <set>
#include <utility>

#include "manifest/listed.h"

namespace cairn {

class Bases {
 public:
  /// These two do nothing for a checkpoint that is not a delta.
  void add_base_of(const Listed& delta);
  void remove_base_of(const Listed& delta);
  /// Adds the folder that deltas are yet to be made of.
  void add(const Path& real_path);

  /// Whether the checkpoint is, or may be, one of them.
  bool contains(const Listed& checkpoint) const;

 private:
  /// A base, by the hash of its files or by its path, and the path of a delta that needs it.
  std::set<std::pair<std::string, std::string>> needs_;
};

/// Whether `checkpoint` is, or may be, the base of `delta`.
bool is_base_of(const Listed& checkpoint, const Listed& delta);

}  // namespace cairn
