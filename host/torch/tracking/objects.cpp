#include "tracking/objects.h"

#include <torch/nn/module.h>
#include <torch/optim.h>

#include "base/fail.h"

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
         "Cairn knows the state of SGD, Adam, AdamW, RMSprop and Adagrad, but not of {}. Describe it in a "
         "cairn::Stateful, and track that.",
         c10::demangle(typeid(*optimizer).name()));
  }
  add_part(model, stock ? std::move(stock) : [](Describer& describer) { describer.values().optimizer("custom"); });
  // A module that is its own optimizer has been added already.
  if (stateful != dynamic_cast<Stateful*>(model.module.value().get())) add_part(model, describe_stateful(stateful));
}

}  // namespace

Registry::Object model_object(const std::string& name, const ModuleRef& module, Layout layout) {
  Registry::Object model{name, module, std::move(layout)};
  add_part(model, describe_stateful(dynamic_cast<Stateful*>(module.get())));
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

Registry::Object scheduler_object(const std::string& name, torch::optim::LRScheduler& scheduler) {
  Registry::Object object{.name = name, .parts = {describe_stock_scheduler(scheduler)}};
  add_part(object, describe_stateful(dynamic_cast<Stateful*>(&scheduler)));
  return object;
}

Registry::Object stateful_object(const std::string& name, Stateful& object) {
  if (auto* module = dynamic_cast<torch::nn::Module*>(&object)) return model_object(name, *module, {});
  if (auto* scheduler = dynamic_cast<torch::optim::LRScheduler*>(&object)) return scheduler_object(name, *scheduler);
  if (dynamic_cast<torch::optim::Optimizer*>(&object) != nullptr) {
    fail(Kind::usage, "'{}' is an optimizer, whose state is stored by parameter name. Track it with its module.", name);
  }
  return {.name = name, .parts = {describe_stateful(&object)}};
}

}  // namespace cairn
