#include "tracked_state/script_module.h"

#include "adapter/tensor_memory.h"

namespace cairn {
namespace {

torch::OrderedDict<std::string, at::Tensor> defined_tensors(const auto& list) {
  torch::OrderedDict<std::string, at::Tensor> tensors;
  for (const torch::jit::NameTensor& item : list) {
    if (item.value.defined()) tensors.insert(item.name, item.value);
  }
  return tensors;
}

struct ScriptAttribute {
  std::string name;
  c10::intrusive_ptr<c10::ivalue::Object> owner;
  size_t slot = 0;

  const c10::IValue& get() const { return owner->getSlot(slot); }
  void set(c10::IValue value) const { owner->setSlot(slot, std::move(value)); }
  bool accepts(const c10::TypePtr& type) const { return type->isSubtypeOf(*owner->type()->getAttribute(slot)); }
};

std::vector<ScriptAttribute> attributes_of(const torch::jit::Module& script) {
  std::vector<ScriptAttribute> attributes;
  for (const torch::jit::NameModule& part : script.named_modules()) {
    const c10::ClassTypePtr type = part.value.type();
    for (size_t slot = 0; slot < type->numAttributes(); ++slot) {
      const std::string& name = type->getAttributeName(slot);
      // The `training` flag is not saved, since the loop sets it, as for any other module.
      if (type->is_parameter(slot) || type->is_buffer(slot) || name == "training") continue;
      attributes.push_back({part.name.empty() ? name : part.name + "." + name, part.value._ivalue(), slot});
    }
  }
  return attributes;
}

std::optional<Value> plain_value(const c10::IValue& value) {
  if (value.isBool()) return value.toBool();
  if (value.isInt()) return value.toInt();
  if (value.isDouble()) return value.toDouble();
  if (value.isString()) return value.toStringRef();
  return std::nullopt;
}

void describe_plain_attribute(Describer& describer, const ScriptAttribute& attribute,
                              const std::optional<Value>& configured) {
  Description& description = describer.description();
  const std::string key = describer.values().key("cairn.attribute/" + attribute.name);
  if (const auto now = plain_value(attribute.get()); now && now != configured)
    description.state.rank_values[key] = *now;
  if (!description.loading()) return;
  const auto stored = description.stored->rank_values.find(key);
  if (stored == description.stored->rank_values.end()) return;
  const c10::IValue value = std::visit([](const auto& plain) { return c10::IValue(plain); }, stored->second);
  if (attribute.accepts(value.type())) {
    description.restorers.emplace_back([attribute, value] { attribute.set(value); });
  } else {
    description.problems.push_back("the value " + key + " is stored as another type");
  }
}

void describe_tensor_attribute(Describer& describer, const ScriptAttribute& attribute, at::Device device) {
  const at::Tensor now = attribute.get().isTensor() ? attribute.get().toTensor() : at::Tensor();
  // What cannot be stored is skipped. It comes with the script, as a graph's sparse adjacency matrix does.
  if (now.defined() && !is_storable(now)) return;
  const bool loading = describer.description().loading();
  const auto draft = std::make_shared<at::Tensor>(loading ? at::Tensor() : now);
  describer.tensor(attribute.name, *draft, {.per_rank = true, .resizable = true});
  if (!loading) return;
  describer.description().restorers.emplace_back([attribute, draft, now, device] {
    if (!draft->defined()) {
      if (attribute.accepts(c10::NoneType::get())) attribute.set({});
      return;
    }
    const at::Tensor loaded = draft->to(now.defined() ? now.device() : device);
    // A tensor that already has the stored values is kept, since it may be a view of a parameter.
    if (!now.defined() || now.dtype() != loaded.dtype() || !now.equal(loaded)) attribute.set(loaded);
  });
}

}  // namespace

ModuleRef::ModuleRef(const torch::jit::Module& module) : module_(std::make_shared<ScriptModule>(module)) {}

torch::OrderedDict<std::string, at::Tensor> ScriptModule::script_parameters() const {
  return defined_tensors(script_.named_parameters());
}

torch::OrderedDict<std::string, at::Tensor> ScriptModule::script_buffers() const {
  return defined_tensors(script_.named_buffers());
}

Describe ScriptModule::describe_attributes() const {
  std::vector<std::pair<ScriptAttribute, std::optional<Value>>> attributes;
  for (const ScriptAttribute& attribute : attributes_of(script_))
    attributes.emplace_back(attribute, plain_value(attribute.get()));
  return [script = script_, attributes = std::move(attributes)](Describer& describer) {
    if (describer.description().weights_only()) return;
    const torch::jit::parameter_list parameters = script.parameters();
    const at::Device device = parameters.size() > 0 ? (*parameters.begin()).device() : at::Device(at::kCPU);
    for (const auto& [attribute, configured] : attributes) {
      if (attribute.accepts(c10::TensorType::get())) describe_tensor_attribute(describer, attribute, device);
      describe_plain_attribute(describer, attribute, configured);
    }
  };
}

}  // namespace cairn
