#include "torch_files/modules.h"

#include <map>
#include <set>

namespace cairn::plugin::torch_files {
namespace {

/// An archive's members by name, for looking up many.
std::map<std::string_view, Value*> index_of(const Value& archive, Values& values) {
  values.charge(archive.expect(Kind::dict).items.size());
  std::map<std::string_view, Value*> members;
  for (size_t i = 0; i < archive.items.size(); i += 2) members.emplace(archive.items[i]->text, archive.items[i + 1]);
  return members;
}

/// LibTorch writes a list as the members "NAME/0", "NAME/1" and so on, beside a tensor "NAME/size".
std::vector<Value*> numbered_members(const Value& archive, const std::string& name, Values& values) {
  const std::map<std::string_view, Value*> members = index_of(archive, values);
  std::vector<Value*> list;
  while (true) {
    const auto found = members.find(name + "/" + std::to_string(list.size()));
    if (found == members.end()) return list;
    list.push_back(found->second);
  }
}

/// LibTorch keys the state by each parameter's address, and lists the addresses in the groups. Its names for options
/// and for state are Python's.
Value optimizer_state_dict(const Value& archive, Values& values) {
  const std::map<std::string_view, Value*> by_address = index_of(archive.at("state"), values);
  Value* state = values.dict();
  Value* groups = values.sequence("list");
  int64_t position = 0;
  for (const Value* stored : numbered_members(archive.at("param_groups"), "param_groups", values)) {
    Value* positions = values.sequence("list");
    for (const Value* address : numbered_members(*stored, "params", values)) {
      positions->items.push_back(values.integer(position++));
      const auto found = by_address.find(address->expect(Kind::text).text);
      if (found != by_address.end()) state->items.insert(state->items.end(), {positions->items.back(), found->second});
    }
    Value* group = values.dict("dict", stored->at("options").expect(Kind::dict).items);
    values.put(*group, "params", positions);
    groups->items.push_back(group);
  }
  Value optimizer{.kind = Kind::dict, .text = "dict"};
  values.put(optimizer, "state", state);
  values.put(optimizer, "param_groups", groups);
  return optimizer;
}

/// A module may have been saved into the very same archive.
Value from_archive_with_optimizer(const Value& state, Values& values) {
  Value optimizer = optimizer_state_dict(state, values);
  Value rest{.kind = Kind::dict, .origin = Origin::archive, .text = "dict"};
  for (size_t i = 0; i < state.items.size(); i += 2) {
    const std::string_view key = state.items[i]->text;
    if (key == "pytorch_version" || key == "state" || key == "param_groups") continue;
    rest.items.insert(rest.items.end(), {state.items[i], state.items[i + 1]});
  }
  if (rest.items.empty()) return optimizer;
  values.put(rest, "optimizer", values.add(std::move(optimizer)));
  return rest;
}

Value unreadable_module(const Value& object, Values& values) {
  return *values.unreadable("a " + std::string(object.text) + ", which stores itself in a way of its own");
}

Value from_script_object(const Value& object, Values& values) {
  const Value& state = *object.state;
  if (state.kind != Kind::dict) return unreadable_module(object, values);
  if (state.find("pytorch_version") != nullptr && state.find("param_groups") != nullptr) {
    return from_archive_with_optimizer(state, values);
  }
  if (state.find("_is_full_backward_hook") == nullptr) {
    return {.kind = Kind::dict, .origin = Origin::archive, .text = "dict", .items = state.items};
  }
  // It is from torch.jit.save, which adds attributes that every module has.
  Value module{.kind = Kind::dict, .origin = Origin::module, .text = "dict"};
  for (size_t i = 0; i < state.items.size(); i += 2) {
    if (state.items[i]->text == "training" || state.items[i + 1]->kind == Kind::none) continue;
    module.items.insert(module.items.end(), {state.items[i], state.items[i + 1]});
  }
  return module;
}

Value from_python_module(const Value& object, Values& values) {
  // Quantized modules keep their weights in attributes that are neither parameters nor buffers.
  if (object.text.find(".quantized.") != std::string_view::npos) return unreadable_module(object, values);
  std::set<std::string_view> unsaved;
  if (const Value* names = object.state->find("_non_persistent_buffers_set")) {
    values.charge(names->items.size());
    for (const Value* name : names->items) unsaved.insert(name->text);
  }
  Value module{.kind = Kind::dict, .origin = Origin::module, .text = "ordered_dict"};
  for (const char* attribute : {"_parameters", "_buffers", "_modules"}) {
    const Value& members = object.state->at(attribute);
    if (members.kind != Kind::dict) return unreadable_module(object, values);
    values.charge(members.items.size());
    for (size_t i = 0; i < members.items.size(); i += 2) {
      Value* member = members.items[i + 1];
      if (member->kind == Kind::none || unsaved.contains(members.items[i]->text)) continue;
      if (member->kind == Kind::object) member = values.add(unreadable_module(*member, values));
      module.items.insert(module.items.end(), {members.items[i], member});
    }
  }
  return module;
}

}  // namespace

void finish_module(Value& object, Values& values) {
  const auto has = [&](const char* attribute) { return object.state->find(attribute) != nullptr; };
  if (object.text.starts_with("__torch__.")) {
    object = from_script_object(object, values);
  } else if (has("_parameters") && has("_buffers") && has("_modules")) {
    object = from_python_module(object, values);
  }
}

}  // namespace cairn::plugin::torch_files
