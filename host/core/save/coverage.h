#pragma once

#include <span>

#include "plugin/plugin.h"

namespace cairn {

/// Checks that the ranks' plans, taken together, write each element once. Each rank adds its own items, and then the
/// ranks sum words(), of which there are five for each tensor. cairn/tiling.hpp has the method.
class Coverage {
 public:
  explicit Coverage(const Catalog& catalog);

  void add(const std::vector<Item>& items);
  std::span<uint64_t> words() { return words_; }

  /// The catalog of what the plans store. Throws, naming the tensor, for a gap or an overlap.
  Catalog stored(const Library& library) const;

 private:
  std::optional<Dtype> stored_dtype(size_t tensor, const Library& library) const;

  const Catalog& catalog_;
  std::vector<uint64_t> words_;
};

}  // namespace cairn
