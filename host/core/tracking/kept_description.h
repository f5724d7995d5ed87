// Training waits while a save describes the state, and a model nearly always has the tensors that it had at the last
// save. So a front end may offer an outline of a model, which is far quicker to make than a description.
#pragma once

#include "tracking/object_describer.h"

namespace cairn {

struct Outline {
  /// Whether all that the description of the tensors depends on is as it was in the last outline: names, dtypes,
  /// shapes, placements, ties, and what is frozen or updated. The tensors themselves may be other ones.
  bool unchanged = false;
  /// Each tensor's TensorView::id and memory. While it is unchanged, they keep their order.
  std::vector<const void*> ids;
  std::vector<std::shared_ptr<Memory>> memory;
};

/// Stores the object's values, but none of its tensors. Gives nothing if only a description will do.
using MakeOutline = std::function<std::optional<Outline>(ObjectDescriber&)>;

/// One object's description from an earlier save. It keeps no tensor alive.
class KeptDescription {
 public:
  /// Takes a description of that object alone, with the id of each tensor in it. Gives nothing unless an outline that
  /// is made now has all of its tensors and values.
  static std::optional<KeptDescription> of(const std::string& name, const MakeOutline& make_outline,
                                           const Description& description, const std::vector<const void*>& ids);

  /// Adds the object's present tensors and values. Gives false, and adds nothing, if it has to be described anew.
  bool repeat(const MakeOutline& make_outline, Description& description) const;

 private:
  struct Tensor {
    LocalTensor without_memory;
    size_t position = 0;  ///< in the outline
  };

  std::string name_;
  std::vector<Tensor> tensors_;
};

}  // namespace cairn
