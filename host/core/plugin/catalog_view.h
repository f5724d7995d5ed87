#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "cairn/plugin.h"
#include "state/catalog.h"

namespace cairn {

/// A catalog as a plugin sees it, from one rank or from none.
class CatalogView {
 public:
  CatalogView(std::shared_ptr<const Catalog> catalog, std::optional<int> rank);
  CatalogView(const CatalogView&) = delete;
  CatalogView& operator=(const CatalogView&) = delete;

  const Catalog& catalog() const { return *catalog_; }
  int rank() const { return rank_.value_or(0); }
  const std::optional<Catalog::Part>& held(size_t tensor) const { return tensors_[tensor].held; }
  const cairn_catalog* abi() const { return &abi_; }

 private:
  struct Tensor {
    std::optional<Catalog::Part> held;
    cairn_part held_abi{};
    cairn_tensor abi{};
  };

  cairn_ranks ranks_abi(Catalog::RankSet set) const;
  cairn_part part_abi(const Catalog::Part& part) const;
  static cairn_status visit_parts(void* context, uint64_t tensor, const cairn_slice* wanted,
                                  cairn_status (*visit)(void*, const cairn_part*), void* user);

  std::shared_ptr<const Catalog> catalog_;
  std::optional<int> rank_;
  std::vector<Tensor> tensors_;
  std::vector<const cairn_tensor*> pointers_;
  std::vector<cairn_coordinates> coordinates_;
  cairn_catalog abi_{};
};

}  // namespace cairn
