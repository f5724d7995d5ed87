#pragma once

#include <deque>
#include <unordered_map>

#include "cairn/checkpointer.h"
#include "tracking/value_describer.h"

namespace cairn {

using ExportName = std::function<std::string(const std::string&)>;

/// Adds one tracked object to a Description.
class Describer final : public State {
 public:
  Describer(Description& description, std::string model)
      : description_(description), model_(std::move(model)), values_(description, model_) {}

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

    Shape shape() const { return placement.shape ? *placement.shape : tensor.sizes().vec(); }
  };

  Entry& add(const std::string& name, const std::string& slot, Role role, const at::Tensor& tensor,
             Placement placement);
  Entry& entry_of(const at::Tensor& parameter);
  const TensorInfo* find_stored(const std::string& name, const std::string& slot) const;
  at::Tensor allocate(const TensorInfo& stored, const Placement& placement, const at::TensorOptions& options) const;
  LocalTensor declare(const Entry& entry) const;

  Description& description_;
  std::string model_;
  ValueDescriber values_;
  std::deque<Entry> entries_;
  std::unordered_map<const void*, Entry*> parameters_;
};

}  // namespace cairn
