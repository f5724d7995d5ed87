#include "tracked_state/kinds.h"

#include <torch/nn/module.h>
#include <torch/optim.h>
#include <torch/optim/schedulers/reduce_on_plateau_scheduler.h>

#include "base/fail.h"
#include "data/sample_cursor.h"
#include "tracked_state/generators.h"
#include "tracked_state/modules.h"
#include "tracked_state/optimizers.h"
#include "tracked_state/sampler.h"
#include "tracked_state/schedulers.h"
#include "tracked_state/script_module.h"

namespace cairn {
namespace {

/// Runs the functions in order, and skips any that is empty.
TrackedObject::Part part_of(std::vector<Describe> functions) {
  return [functions = std::move(functions)](ObjectDescriber& object) {
    Describer describer(object);
    for (const Describe& describe : functions) {
      if (describe) describe(describer);
    }
  };
}

TrackedObject object_of(const std::string& name, std::vector<Describe> functions) {
  return {.name = name, .parts = {part_of(std::move(functions))}};
}

Describe describe_stateful(Stateful* object) {
  if (object == nullptr) return {};
  return [object](Describer& describer) {
    object->describe(describer);
    Description& description = describer.description();
    if (!description.loading()) return;
    description.restorers.emplace_back([object, mode = description.stored->mode] { object->loaded(mode); });
  };
}

/// `optimizer` and `stateful` are one object, and either is null if the object is not of that type.
std::pair<TrackedObject::Part, OutlinePart> optimizer_part(const TrackedObject& model,
                                                           torch::optim::Optimizer* optimizer, Stateful* stateful) {
  auto [stock, outline] = optimizer != nullptr ? stock_optimizer(*optimizer) : OptimizerFunctions();
  if (!stock && stateful == nullptr && optimizer != nullptr) {
    fail(Kind::usage,
         "Cairn knows the state of SGD, Adam, AdamW, RMSprop, Adagrad and LBFGS, but not of {}. Describe it in a "
         "cairn::Stateful, and track that.",
         c10::demangle(typeid(*optimizer).name()));
  }
  if (!stock) stock = [](Describer& describer) { describer.values().optimizer("custom"); };
  // A module that is its own optimizer is described already, as the model.
  const bool is_module = stateful == dynamic_cast<Stateful*>(std::any_cast<const ModuleRef&>(model.module).get());
  return {part_of({std::move(stock), describe_stateful(is_module ? nullptr : stateful)}),
          stateful == nullptr ? std::move(outline) : OutlinePart()};
}

TrackedObject with_first_optimizer(TrackedObject model, torch::optim::Optimizer* optimizer, Stateful* stateful) {
  auto [part, outline] = optimizer_part(model, optimizer, stateful);
  model.parts.push_back(std::move(part));
  model.make_outline = outline_of({outline_module(std::any_cast<const ModuleRef&>(model.module)), std::move(outline)});
  return model;
}

}  // namespace

TrackedObject model_object(const std::string& name, const ModuleRef& module, Layout layout) {
  const auto* script = dynamic_cast<const ScriptModule*>(module.get());
  TrackedObject model = object_of(
      name, {describe_module(module, std::move(layout)), describe_stateful(dynamic_cast<Stateful*>(module.get())),
             script != nullptr ? script->describe_attributes() : Describe()});
  model.module.emplace<ModuleRef>(module);
  model.make_outline = outline_of({outline_module(module)});
  return model;
}

TrackedObject model_object(const std::string& name, const ModuleRef& module, torch::optim::Optimizer& optimizer,
                           Layout layout) {
  return with_first_optimizer(model_object(name, module, std::move(layout)), &optimizer,
                              dynamic_cast<Stateful*>(&optimizer));
}

TrackedObject model_object(const std::string& name, const ModuleRef& module, Stateful& optimizer, Layout layout) {
  return with_first_optimizer(model_object(name, module, std::move(layout)),
                              dynamic_cast<torch::optim::Optimizer*>(&optimizer), &optimizer);
}

TrackedObject with_optimizer(TrackedObject model, const std::string& name, torch::optim::Optimizer& optimizer) {
  model.add_named_optimizer(name, optimizer_part(model, &optimizer, dynamic_cast<Stateful*>(&optimizer)).first);
  return model;
}

TrackedObject with_optimizer(TrackedObject model, const std::string& name, Stateful& optimizer) {
  model.add_named_optimizer(
      name, optimizer_part(model, dynamic_cast<torch::optim::Optimizer*>(&optimizer), &optimizer).first);
  return model;
}

TrackedObject scheduler_object(const std::string& name, torch::optim::LRScheduler& scheduler) {
  return object_of(name, {describe_step_scheduler(scheduler), describe_stateful(dynamic_cast<Stateful*>(&scheduler))});
}

TrackedObject scheduler_object(const std::string& name, torch::optim::ReduceLROnPlateauScheduler& scheduler) {
  auto* const stateful = dynamic_cast<Stateful*>(&scheduler);
  return object_of(name, {describe_plateau_scheduler(scheduler, stateful != nullptr), describe_stateful(stateful)});
}

TrackedObject sampler_object(const std::string& name, const std::shared_ptr<SampleCursor>& cursor) {
  TrackedObject object = object_of(name, {describe_sampler(cursor)});
  object.on_step = [cursor] { cursor->note_step(); };
  return object;
}

TrackedObject generator_object(const std::string& name, const at::Generator& generator) {
  if (!generator.defined()) fail(Kind::usage, "the generator '{}' is undefined", name);
  return object_of(name, {describe_generator(generator)});
}

TrackedObject stateful_object(const std::string& name, Stateful& object) {
  if (auto* module = dynamic_cast<torch::nn::Module*>(&object)) return model_object(name, *module, {});
  if (auto* scheduler = dynamic_cast<torch::optim::LRScheduler*>(&object)) return scheduler_object(name, *scheduler);
  if (auto* scheduler = dynamic_cast<torch::optim::ReduceLROnPlateauScheduler*>(&object))
    return scheduler_object(name, *scheduler);
  if (dynamic_cast<torch::optim::Optimizer*>(&object) != nullptr) {
    fail(Kind::usage, "'{}' is an optimizer, whose state is stored by parameter name. Track it with its module.", name);
  }
  return object_of(name, {describe_stateful(&object)});
}

TrackedObject described_object(const std::string& name, std::function<void(State&)> describe) {
  return object_of(name, {std::move(describe)});
}

}  // namespace cairn
