#pragma once

#include <deque>
#include <unordered_map>

#include "tracking/tensor_handle.h"
#include "tracking/value_describer.h"

namespace cairn {

/// Gives the name that a parameter or buffer has in exports.
using ExportName = std::function<std::string(const std::string&)>;

/// One tensor of the object that is being described.
struct DescribedTensor {
  TensorInfo info;  ///< without the dtype, shape and tie, which ObjectDescriber::finish() fills in
  std::unique_ptr<TensorHandle> handle;
  Placement placement;
  const DescribedTensor* tied_to = nullptr;
  bool owned_by_optimizer = false;  ///< a parameter that an optimizer updates, or that optimizer's state
  bool changes_in_forward = false;  ///< as an embedding with max_norm does

  /// The shape over all ranks.
  Shape whole_shape() const;
  /// Whether a save may copy it during the next step. Nothing says when any other tensor changes.
  bool constant_until_update() const { return owned_by_optimizer && !changes_in_forward; }
};

/// A module's parameter or buffer.
struct ModuleTensor {
  std::string name;
  Role role = Role::weight;
  std::unique_ptr<TensorHandle> handle;
  bool frozen = false;
  std::optional<Placement> placement;  ///< if the tensor itself knows it
};

/// Adds one tracked object to a Description. A null handle stands for an undefined tensor, and is refused.
class ObjectDescriber {
 public:
  ObjectDescriber(Description& description, std::string name)
      : description_(description), name_(std::move(name)), values_(description, name_) {}

  const std::string& name() const { return name_; }
  Description& description() { return description_; }
  ValueDescriber& values() { return values_; }

  /// Call this first, so that optimizers can refer to the parameters. Of tied tensors, the first has the data.
  void add_module(std::vector<ModuleTensor> tensors, const Layout& layout);
  /// Adds a tensor that is neither a module's nor an optimizer's.
  void add_tensor(const std::string& name, std::unique_ptr<TensorHandle> tensor, const Placement& placement);
  /// Call this for each per-rank tensor that a rank may lack. A save records whether it is `present`, since a load
  /// would otherwise take the rank for a new one and give it the first rank's copy. True if a load must leave it
  /// absent.
  bool stays_absent(const std::string& name, bool present);
  /// During a load, says that the stored tensors whose names start with `prefix` may go unread. It is for per-rank
  /// state whose tensors differ from rank to rank.
  void decline_tensors(const std::string& prefix);

  /// The module's parameter with this TensorView::id, or the one that it is tied to. Throws a usage error, which
  /// mentions `shape`, if the module has none.
  DescribedTensor& parameter(const void* id, std::span<const int64_t> shape);
  /// The same, but null if the module has none.
  DescribedTensor* find_parameter(const void* id);
  /// Says that the forward pass writes to the parameter with this id. Any other id is ignored.
  void note_change_in_forward(const void* id);
  /// Says that an optimizer updates the parameter.
  static void note_update(DescribedTensor& parameter) { parameter.owned_by_optimizer = true; }
  /// Says that the optimizer has state of this name for the parameter, although it may not exist yet.
  static void note_slot(DescribedTensor& parameter, const std::string& slot);
  DescribedTensor& add_slot(const DescribedTensor& parameter, const std::string& slot,
                            std::unique_ptr<TensorHandle> tensor, const Placement& placement);
  void add_master(DescribedTensor& parameter, std::unique_ptr<TensorHandle> tensor,
                  const std::optional<Placement>& placement);
  /// Says that this rank's part of the parameter is in `tensor`, and not in the module.
  static void use_shard(DescribedTensor& parameter, std::unique_ptr<TensorHandle> tensor, const Placement& placement);

  /// Whether the ranks hold different parts of the parameter.
  bool is_sharded(const DescribedTensor& parameter) const;
  /// The part of the parameter that this rank holds.
  Slice slice_of(const DescribedTensor& parameter) const;

  // These look in the checkpoint that is being loaded. During a save they find nothing.

  const TensorInfo* stored_tensor(const std::string& name) const { return find_stored(name, ""); }
  /// Whether the parameter is stored, and in the shape that it has now.
  bool fits_stored(const DescribedTensor& parameter) const;
  /// Null if the slot is not stored, or if the parameter does not fit.
  const TensorInfo* stored_slot(const DescribedTensor& parameter, const std::string& slot) const;
  /// The slots of all of the parameter's optimizers, or none if it does not fit.
  std::vector<const Catalog::Entry*> stored_slots(const DescribedTensor& parameter) const;
  /// The shape of a stored tensor, or of this rank's copy if it is per rank.
  const Shape& stored_shape(const TensorInfo& stored, const Placement& placement) const;
  /// What the checkpoint calls a parameter, or an empty string.
  std::string stored_name(const std::string& name) const;
  /// The shape in which to allocate this rank's part of a stored tensor.
  Shape shape_to_load(const TensorInfo& stored, const Placement& placement) const;

  /// Call this last. It checks the tensors and adds them to the description. `export_name` may be empty.
  void finish(const ExportName& export_name);
  /// The TensorView::id of each tensor that finish() adds.
  std::vector<const void*> ids() const;

 private:
  struct StoredParameter {
    const DescribedTensor* described = nullptr;
    const TensorInfo* weight = nullptr;
    std::span<const Catalog::Entry> candidates;  ///< its slots are among these
  };

  DescribedTensor& add(const std::string& name, const std::string& slot, Role role,
                       std::unique_ptr<TensorHandle> tensor, Placement placement);
  void check_layout(const Layout& layout, std::vector<std::string> names) const;
  Rule rule_of(const DescribedTensor& tensor) const;
  const TensorInfo* find_stored(const std::string& name, const std::string& slot) const;
  const StoredParameter& stored_parameter(const DescribedTensor& parameter) const;
  void take_stored_shape(DescribedTensor& tensor) const;
  LocalTensor declare(const DescribedTensor& tensor) const;

  Description& description_;
  std::string name_;
  ValueDescriber values_;
  std::deque<DescribedTensor> tensors_;
  std::unordered_map<const void*, DescribedTensor*> parameters_;
  /// The last that was looked up, since an optimizer asks a dozen things about each parameter in turn.
  mutable StoredParameter stored_parameter_;
};

}  // namespace cairn
