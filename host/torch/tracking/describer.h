#pragma once

#include <deque>
#include <unordered_map>

#include "cairn/checkpointer.h"
#include "tracking/stored_tensors.h"
#include "tracking/value_describer.h"

namespace cairn {

class Describer;

using Describe = std::function<void(Describer&)>;
using ExportName = std::function<std::string(const std::string&)>;

/// Adds one tracked object to a Description.
class Describer final : public State {
 public:
  Describer(Description& description, std::string model)
      : description_(description),
        model_(std::move(model)),
        values_(description, model_),
        stored_(description, model_) {}

  /// Comes first, so that an optimizer can then refer to its parameters.
  void module(const torch::nn::Module& module, const Layout& layout);
  /// Comes last. `export_name` may be empty.
  void finish(const ExportName& export_name);

  void value(const std::string& name, bool& value, Scope scope) override { values_.bind(name, value, scope); }
  void value(const std::string& name, int64_t& value, Scope scope) override { values_.bind(name, value, scope); }
  void value(const std::string& name, double& value, Scope scope) override { values_.bind(name, value, scope); }
  void value(const std::string& name, std::string& value, Scope scope) override { values_.bind(name, value, scope); }
  void setting(const std::string& name, const Value& value) override { values_.setting(name, value); }
  void tensor(const std::string& name, at::Tensor& tensor, const Placement& placement) override;
  void slot(const at::Tensor& parameter, const std::string& name, at::Tensor& tensor,
            const std::optional<Placement>& placement) override;
  void master(const at::Tensor& parameter, const at::Tensor& tensor,
              const std::optional<Placement>& placement) override;
  void shard(const at::Tensor& parameter, const at::Tensor& tensor, const Placement& placement) override;

  /// Says that an optimizer updates the parameter, and gives its name.
  const std::string& owned(const at::Tensor& parameter);
  /// What the checkpoint being loaded calls a parameter. Empty if it has none such.
  std::string stored_name(const std::string& name) const;
  bool is_per_rank(const at::Tensor& parameter) { return entry_of(parameter).placement.per_rank; }
  /// Whether the ranks hold different parts of it.
  bool is_cut(const at::Tensor& parameter);
  Shape whole_shape(const at::Tensor& parameter) { return entry_of(parameter).shape(); }
  Slice slice_of(const at::Tensor& parameter);
  /// Whether the checkpoint being loaded has this state for a parameter, and the parameter in its present shape.
  bool has_stored_slot(const at::Tensor& parameter, const std::string& name);

  Description& description() { return description_; }
  ValueDescriber& values() { return values_; }

 private:
  struct Entry {
    TensorInfo info;
    at::Tensor tensor;
    Placement placement;
    bool steady = false;
    bool renormed = false;  ///< changes in the forward pass
    const Entry* tied_to = nullptr;
    at::Tensor replaced;  ///< a resizable tensor, for which `tensor` is loaded in the stored shape

    Shape shape() const { return placement.shape ? *placement.shape : tensor.sizes().vec(); }
  };

  Entry& add(const std::string& name, const std::string& slot, Role role, const at::Tensor& tensor,
             Placement placement);
  Entry& entry_of(const at::Tensor& parameter);
  Rule rule_of(const Entry& entry) const;
  bool fits_stored(const Entry& weight) const;
  bool was_undefined(const std::string& name, const at::Tensor& tensor);
  void take_stored_shape(Entry& entry) const;
  LocalTensor declare(const Entry& entry) const;

  Description& description_;
  std::string model_;
  ValueDescriber values_;
  StoredTensors stored_;
  std::deque<Entry> entries_;
  std::unordered_map<const void*, Entry*> parameters_;
};

}  // namespace cairn
