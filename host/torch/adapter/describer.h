#pragma once

#include "cairn/checkpointer.h"
#include "tracking/object_describer.h"

namespace cairn {

class Describer;

/// Names some of an object's state.
using Describe = std::function<void(Describer&)>;

/// The public State, on the core's ObjectDescriber. All that it does itself is to create the tensors that a load needs.
class Describer final : public State {
 public:
  explicit Describer(ObjectDescriber& object) : object_(object) {}

  void value(const std::string& name, bool& value, Scope scope) override { bind(name, value, scope); }
  void value(const std::string& name, int64_t& value, Scope scope) override { bind(name, value, scope); }
  void value(const std::string& name, double& value, Scope scope) override { bind(name, value, scope); }
  void value(const std::string& name, std::string& value, Scope scope) override { bind(name, value, scope); }
  bool is_missing(const std::string& name) override { return values().is_missing(name); }
  void setting(const std::string& name, const Value& value) override { values().setting(name, value); }
  void tensor(const std::string& name, at::Tensor& tensor, const Placement& placement) override;
  void slot(const at::Tensor& parameter, const std::string& name, at::Tensor& tensor,
            const std::optional<Placement>& placement) override;
  void master(const at::Tensor& parameter, const at::Tensor& tensor,
              const std::optional<Placement>& placement) override;
  void shard(const at::Tensor& parameter, const at::Tensor& tensor, const Placement& placement) override;

  /// Throws a usage error unless `parameter` is one of the module's.
  DescribedTensor& described(const at::Tensor& parameter) {
    return object_.parameter(parameter.unsafeGetTensorImpl(), parameter.sizes());
  }

  ObjectDescriber& object() { return object_; }
  Description& description() { return object_.description(); }
  ValueDescriber& values() { return object_.values(); }

 private:
  template <typename T>
  void bind(const std::string& name, T& value, Scope scope) {
    values().bind(name, value, scope == Scope::global ? ValueScope::global : ValueScope::per_rank);
  }

  at::Tensor create_slot(const DescribedTensor& weight, const TensorInfo& stored,
                         const std::optional<Placement>& placement) const;

  ObjectDescriber& object_;
};

}  // namespace cairn
