// How to checkpoint anything that is not a module or a stock optimizer.
#pragma once

#include <ATen/core/TensorBody.h>

#include <cstdint>
#include <optional>
#include <string>

#include "cairn/config.h"
#include "cairn/layout.h"

namespace cairn {

enum class Scope : uint8_t {
  global,   ///< the same on every rank that has it
  per_rank  ///< a rank that is new to a run takes the first rank's
};

/// Collects references to an object's state. A save reads through them and a load writes through
/// them, so they must stay valid until the Checkpointer's call returns.
class State {
 public:
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  virtual ~State() = default;

  virtual void value(const std::string& name, bool& value, Scope scope = Scope::global) = 0;
  virtual void value(const std::string& name, int64_t& value, Scope scope = Scope::global) = 0;
  virtual void value(const std::string& name, double& value, Scope scope = Scope::global) = 0;
  /// The string may hold any bytes.
  virtual void value(const std::string& name, std::string& value, Scope scope = Scope::global) = 0;

  /// Whether training is being resumed from a checkpoint that lacks this global value. To go on without the value, do
  /// not name it to value(), which would make the load fail.
  virtual bool is_missing(const std::string& name) = 0;

  /// Something configured, such as a learning rate. A load leaves it alone and logs if it has changed.
  virtual void setting(const std::string& name, const Value& value) = 0;

  /// A tensor is loaded in place, unless it is `resizable` and stored in another shape. An undefined one is absent
  /// from a save, and a load gives it the stored shape and dtype on the CPU.
  virtual void tensor(const std::string& name, at::Tensor& tensor, const Placement& placement = {}) = 0;

  // The rest is for optimizers. `parameter` belongs to the module tracked with the optimizer, and these
  // tensors may change only between before_update() and end_step().

  /// State that belongs to a parameter, placed like it unless `placement` is given. An undefined tensor
  /// is absent from a save; a load creates it if it is stored, and makes it undefined if not.
  virtual void slot(const at::Tensor& parameter, const std::string& name, at::Tensor& tensor,
                    const std::optional<Placement>& placement = {}) = 0;
  /// A parameter's full-precision copy. Where none is loaded, it is refreshed from the stored weight.
  virtual void master(const at::Tensor& parameter, const at::Tensor& tensor,
                      const std::optional<Placement>& placement = {}) = 0;
  /// Says that this rank's part of a parameter is in `tensor`, not in the module, as under ZeRO-3.
  virtual void shard(const at::Tensor& parameter, const at::Tensor& tensor, const Placement& placement) = 0;

 private:
  // Only Cairn implements it, so that it can gain functions.
  friend class Describer;
  State() = default;
};

/// A custom optimizer, scheduler or data loader, or anything else with state.
class Stateful {
 public:
  virtual ~Stateful() = default;

  /// Names all of the state. Serves both saving and loading, and must change nothing itself.
  virtual void describe(State& state) = 0;
  /// Called once a load has filled the state, to rebuild whatever derives from it. In `weights` mode
  /// only weights, buffers and masters have been filled.
  virtual void loaded(LoadMode /*mode*/) {}
};

}  // namespace cairn
