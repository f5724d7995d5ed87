#include "tracking/objects.h"

#include <torch/nn/module.h>
#include <torch/optim.h>
#include <torch/optim/schedulers/reduce_on_plateau_scheduler.h>

#include "base/fail.h"
#include "data/sample_cursor.h"
#include "tracking/plateau.h"
#include "tracking/script_module.h"

namespace cairn {
namespace {

void add_part(Registry::Object& object, Describe part) {
  if (part) object.parts.push_back(std::move(part));
}

Describe describe_stateful(Stateful* object) {
  if (object == nullptr) return {};
  return [object](Describer& describer) {
    object->describe(describer);
    Description& description = describer.description();
    if (description.stored == nullptr) return;
    description.restorers.emplace_back([object, mode = description.stored->mode] { object->loaded(mode); });
  };
}

/// Either may be null.
void add_optimizer(Registry::Object& model, torch::optim::Optimizer* optimizer, Stateful* stateful) {
  Describe stock = optimizer != nullptr ? describe_stock_optimizer(*optimizer) : Describe();
  if (!stock && stateful == nullptr && optimizer != nullptr) {
    fail(Kind::usage,
         "Cairn knows the state of SGD, Adam, AdamW, RMSprop, Adagrad and LBFGS, but not of {}. Describe it in a "
         "cairn::Stateful, and track that.",
         c10::demangle(typeid(*optimizer).name()));
  }
  add_part(model, stock ? std::move(stock) : [](Describer& describer) { describer.values().optimizer("custom"); });
  // A module that is its own optimizer has been added already.
  if (stateful != dynamic_cast<Stateful*>(model.module.value().get())) add_part(model, describe_stateful(stateful));
}

void add_named_optimizer(Registry::Object& model, const std::string& name, torch::optim::Optimizer* optimizer,
                         Stateful* stateful) {
  if (!is_plain_name(name))
    fail(Kind::usage, "cannot track an optimizer under the name '{}': {}", name, kPlainNameRule);
  if (std::ranges::count(model.optimizer_names, name) > 0)
    fail(Kind::usage, "'{}' has an optimizer '{}' already", model.name, name);
  model.optimizer_names.push_back(name);
  add_part(model, [name](Describer& describer) { describer.values().set_optimizer_name(name); });
  add_optimizer(model, optimizer, stateful);
  add_part(model, [](Describer& describer) { describer.values().set_optimizer_name(""); });
}

}  // namespace

Registry::Object model_object(const std::string& name, const ModuleRef& module, Layout layout) {
  Registry::Object model{name, module, std::move(layout)};
  add_part(model, describe_stateful(dynamic_cast<Stateful*>(module.get())));
  if (const auto* script = dynamic_cast<const ScriptModule*>(module.get()))
    add_part(model, script->describe_attributes());
  return model;
}

Registry::Object model_object(const std::string& name, const ModuleRef& module, torch::optim::Optimizer& optimizer,
                              Layout layout) {
  Registry::Object model = model_object(name, module, std::move(layout));
  add_optimizer(model, &optimizer, dynamic_cast<Stateful*>(&optimizer));
  return model;
}

Registry::Object model_object(const std::string& name, const ModuleRef& module, Stateful& optimizer, Layout layout) {
  Registry::Object model = model_object(name, module, std::move(layout));
  add_optimizer(model, dynamic_cast<torch::optim::Optimizer*>(&optimizer), &optimizer);
  return model;
}

Registry::Object with_optimizer(Registry::Object model, const std::string& name, torch::optim::Optimizer& optimizer) {
  add_named_optimizer(model, name, &optimizer, dynamic_cast<Stateful*>(&optimizer));
  return model;
}

Registry::Object with_optimizer(Registry::Object model, const std::string& name, Stateful& optimizer) {
  add_named_optimizer(model, name, dynamic_cast<torch::optim::Optimizer*>(&optimizer), &optimizer);
  return model;
}

Registry::Object scheduler_object(const std::string& name, torch::optim::LRScheduler& scheduler) {
  Registry::Object object{.name = name, .parts = {describe_stock_scheduler(scheduler)}};
  add_part(object, describe_stateful(dynamic_cast<Stateful*>(&scheduler)));
  return object;
}

Registry::Object scheduler_object(const std::string& name, torch::optim::ReduceLROnPlateauScheduler& scheduler) {
  auto* const stateful = dynamic_cast<Stateful*>(&scheduler);
  Registry::Object object{.name = name, .parts = {describe_plateau_scheduler(scheduler, stateful != nullptr)}};
  add_part(object, describe_stateful(stateful));
  return object;
}

Registry::Object sampler_object(const std::string& name, const std::shared_ptr<SampleCursor>& cursor) {
  const auto describe = [cursor](Describer& describer) {
    describer.setting("size", cursor->size());
    describer.setting("shuffle", cursor->options().shuffle);
    describer.setting("seed", cursor->options().seed);
    const auto position = std::make_shared<SampleCursor::Position>(cursor->trained());
    describer.value("epoch", position->epoch, Scope::global);
    describer.value("sample", position->sample, Scope::global);
    const Stored* stored = describer.description().stored;
    if (stored == nullptr || !stored->values.contains(describer.values().key("sample"))) return;
    describer.description().restorers.emplace_back([cursor, position] { cursor->resume_at(*position); });
  };
  return {.name = name, .parts = {describe}, .on_step = [cursor] { cursor->note_step(); }};
}

Registry::Object generator_object(const std::string& name, const at::Generator& generator) {
  if (!generator.defined()) fail(Kind::usage, "the generator '{}' is undefined", name);
  const auto describe = [generator = generator](Describer& describer) mutable {
    std::unique_lock lock(generator.mutex());
    const at::Tensor state = generator.get_state();
    lock.unlock();
    const auto bytes = std::make_shared<std::string>(static_cast<const char*>(state.const_data_ptr()), state.nbytes());
    // Named for the kind of device, since one kind cannot use another's state.
    describer.value(c10::DeviceTypeName(generator.device().type(), /*lower_case=*/true), *bytes, Scope::per_rank);
    const Stored* stored = describer.description().stored;
    // With the first rank's state, a new rank would draw the very same numbers.
    if (stored == nullptr || stored->new_rank) return;
    describer.description().restorers.emplace_back([generator, bytes]() mutable {
      const std::scoped_lock restoring(generator.mutex());
      generator.set_state(at::from_blob(bytes->data(), {std::ssize(*bytes)}, at::kByte));
    });
  };
  return {.name = name, .parts = {describe}};
}

Registry::Object stateful_object(const std::string& name, Stateful& object) {
  if (auto* module = dynamic_cast<torch::nn::Module*>(&object)) return model_object(name, *module, {});
  if (auto* scheduler = dynamic_cast<torch::optim::LRScheduler*>(&object)) return scheduler_object(name, *scheduler);
  if (auto* scheduler = dynamic_cast<torch::optim::ReduceLROnPlateauScheduler*>(&object))
    return scheduler_object(name, *scheduler);
  if (dynamic_cast<torch::optim::Optimizer*>(&object) != nullptr) {
    fail(Kind::usage, "'{}' is an optimizer, whose state is stored by parameter name. Track it with its module.", name);
  }
  return {.name = name, .parts = {describe_stateful(&object)}};
}

}  // namespace cairn
