// Cairn in your own training loop. docs/library.md is the guide.
//
// A later version may add fields to any struct and values to any enum. So set fields by name, as in
// `Step{.stop = true}`, and give a switch a default.
#pragma once

#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "cairn/config.h"
#include "cairn/error.h"
#include "cairn/layout.h"
#include "cairn/progress.h"
#include "cairn/ranks.h"
#include "cairn/state.h"
#include "cairn/version.h"

namespace at {
struct Generator;
}
namespace torch::jit {
struct Module;
}
namespace torch::nn {
class Module;
}
namespace torch::optim {
class LRScheduler;
class Optimizer;
class ReduceLROnPlateauScheduler;
}  // namespace torch::optim

namespace cairn {

class ResumableSampler;

/// Refers to a module, whether that is given as itself, in a shared_ptr or in a holder (torch::nn::Linear).
class ModuleRef {
 public:
  ModuleRef(torch::nn::Module& module) : module_(std::shared_ptr<void>(), &module) {}
  template <typename Module>
  ModuleRef(std::shared_ptr<Module> module) : module_(std::move(module)) {}
  template <typename Holder, typename = typename Holder::ContainedType>
  ModuleRef(const Holder& holder) : module_(holder.ptr()) {}
  /// A TorchScript module. get() then gives a stand-in, which is of use only to a Checkpointer.
  ModuleRef(const torch::jit::Module& module);

  torch::nn::Module* get() const { return module_.get(); }

 private:
  std::shared_ptr<torch::nn::Module> module_;
};

/// Saves and restores what it tracks. After track(), call resume(), then before_update() and end_step()
/// in each step, then finish(). The constructor, load_weights() and save() are collective, as those four are: every
/// rank makes the same calls in the same order, from one thread. Failures throw cairn::Error, on every rank.
///
/// Whatever is tracked by reference must outlive the last call. The destructor does not touch it.
class Checkpointer {
 public:
  /// Checks the config, loads its plugins and locks the run folder.
  explicit Checkpointer(Config config, const Ranks& ranks = {});
  explicit Checkpointer(const std::filesystem::path& config_file, const Ranks& ranks = {});
  /// One that has been moved from can only be assigned to or destroyed.
  Checkpointer(Checkpointer&&) noexcept;
  Checkpointer& operator=(Checkpointer&&) noexcept;
  /// Waits for saves in flight, but commits no overlapped snapshot that before_update() has not seen.
  ~Checkpointer();

  /// Tracks a module's parameters and buffers, under the names that this very module gives them.
  void track(const std::string& name, const ModuleRef& module, Layout layout = {});
  /// With its SGD, Adam, AdamW, RMSprop, Adagrad or LBFGS, all of whose parameters must be the module's.
  void track(const std::string& name, const ModuleRef& module, torch::optim::Optimizer& optimizer, Layout layout = {});
  /// With a custom optimizer.
  void track(const std::string& name, const ModuleRef& module, Stateful& optimizer, Layout layout = {});
  /// An optimizer's state is stored by parameter name, so it cannot be tracked without its module.
  void track(const std::string& name, torch::optim::Optimizer& optimizer) = delete;
  /// Tracks a stock scheduler that counts steps, such as StepLR.
  void track(const std::string& name, torch::optim::LRScheduler& scheduler);
  void track(const std::string& name, torch::optim::ReduceLROnPlateauScheduler& scheduler);
  /// Tracks a data loader's position. The class is in cairn/resumable_sampler.h.
  void track(const std::string& name, const ResumableSampler& sampler);
  /// Tracks a generator of your own, per rank. The default ones need no call. A rank that is new to a run keeps its
  /// seed.
  void track(const std::string& name, const at::Generator& generator);
  void track(const std::string& name, Stateful& object);
  /// A module, optimizer or scheduler may be Stateful too. Then both its own state and what it describes are saved.
  template <std::derived_from<Stateful> Both>
    requires std::derived_from<Both, torch::optim::Optimizer>
  void track(const std::string& name, const ModuleRef& module, Both& optimizer, Layout layout = {}) {
    track(name, module, static_cast<Stateful&>(optimizer), std::move(layout));
  }
  template <std::derived_from<Stateful> Both>
    requires std::derived_from<Both, torch::optim::LRScheduler> ||
             std::derived_from<Both, torch::optim::ReduceLROnPlateauScheduler>
  void track(const std::string& name, Both& scheduler) {
    track(name, static_cast<Stateful&>(scheduler));
  }
  /// Tracks extra values and tensors: `describe` works like Stateful::describe.
  /// Modules are ruled out first, since merely asking whether a holder takes a State fails to compile.
  template <typename Describe>
    requires(!std::is_convertible_v<Describe&, ModuleRef> && std::is_invocable_v<Describe&, State&>)
  void track(const std::string& name, Describe describe) {
    track_described(name, std::move(describe));
  }

  /// Tracks a further optimizer of a tracked model, under a name of its own. It may share parameters with the others.
  void track_optimizer(const std::string& model, const std::string& name, torch::optim::Optimizer& optimizer);
  void track_optimizer(const std::string& model, const std::string& name, Stateful& optimizer);
  template <std::derived_from<Stateful> Both>
    requires std::derived_from<Both, torch::optim::Optimizer>
  void track_optimizer(const std::string& model, const std::string& name, Both& optimizer) {
    track_optimizer(model, name, static_cast<Stateful&>(optimizer));
  }

  /// Keeps a file with a tracked model, such as the config.json that an export needs. Only the files that rank 0
  /// attaches are stored. A model also keeps the files that came with its weights, unless one of the same name is
  /// attached.
  void attach(const std::string& model, const std::string& file_name, std::string contents);
  /// Says what exports call each of a model's parameters and buffers. Loading weights goes by these names too.
  void export_names(const std::string& model, std::function<std::string(const std::string&)> name_of);

  /// Loads what `[resume]` asks for, if anything, and checks that every stream can save.
  Start resume();
  /// Loads weights and buffers alone from any checkpoint, export or Hugging Face folder: into `model`,
  /// or into every tracked one. For initial weights, call it when resume() has loaded nothing.
  void load_weights(const std::filesystem::path& checkpoint, const std::string& model = {});
  /// Sets the counters of a run that was trained so far without Cairn. Call it when resume() has returned step 0,
  /// before the first step. It is collective, and all ranks give the same.
  void set_progress(const Progress& progress);

  /// Call before anything changes weights or optimizer state. Only `overlap` streams need it.
  void before_update();
  /// Counts the step, and starts the saves that are due.
  StepResult end_step(const Step& step = {});
  /// Saves the step that last ended, in one stream or all, and returns once that is committed.
  void save(const std::string& stream = {});
  /// Saves every stream, or only the resumable ones after a stop, and returns once all is committed.
  void finish();

  /// Tells rank 0 of each commit, from within the next end_step(), save() or finish().
  void on_saved(std::function<void(const SaveStats&)> listener);

  /// Keeps a small file of your own, such as a log, in the run folder. Rank 0 calls `contents` before each commit, on
  /// another thread, and at the end of finish(), and replaces the file if that has changed. It works in a bucket too.
  /// For a commit to the hosts' own disks, it is called soon afterwards.
  void keep_file(const std::string& name, std::function<std::string()> contents);

  Progress progress() const;
  /// The run folder or its URL, with its template filled in.
  const std::filesystem::path& dir() const;
  /// Whether some stream stores all that is tracked, so that a stopped run can go on.
  bool resumable() const;
  /// The streams that have a save in flight. Unlike the other calls, any thread may make this one.
  std::vector<std::string> saving() const;

 private:
  void track_described(const std::string& name, std::function<void(State&)> describe);

  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace cairn
