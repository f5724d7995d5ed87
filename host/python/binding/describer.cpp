#include "binding/describer.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "binding/python_tensor.h"
#include "tracking/optimizer_groups.h"

namespace cairn::python {
namespace {

/// A dtype's name and a shape.
using StoredTensor = std::pair<std::string_view, Shape>;
/// The same, and whether ranks held different parts of it.
using StoredSlot = std::tuple<std::string_view, Shape, bool>;

class Describer {
 public:
  Describer(ObjectDescriber& object, const Interrupt& interrupt) : object_(object), interrupt_(interrupt) {}

  const std::string& name() const { return object_.name(); }
  bool loading() const { return description().loading(); }
  bool weights_only() const { return description().weights_only(); }
  int rank() const { return description().rank; }
  int world_size() const { return description().mesh.size(); }
  bool new_rank() const { return loading() && description().stored->new_rank; }
  bool is_foreign() const { return loading() && description().stored->is_foreign; }

  void add_problem(const std::string& problem) const { description().problems.push_back(problem); }

  void on_loaded(nb::callable restore) const {
    description().restorers.emplace_back([restore = std::make_shared<Ref>(std::move(restore))] { restore->get()(); });
  }

  void store(const std::string& name, Value value, bool per_rank) const {
    object_.values().store(name, std::move(value), per_rank ? ValueScope::per_rank : ValueScope::global);
  }

  std::optional<Value> stored_value(const std::string& name, bool per_rank) const {
    const Values& values = per_rank ? description().stored->rank_values : description().stored->values;
    const auto found = values.find(object_.values().key(name));
    return found != values.end() ? std::optional(found->second) : std::nullopt;
  }

  void add_module(const nb::list& entries) const {
    std::vector<ModuleTensor> tensors;
    for (const nb::handle entry : entries) {
      const nb::object tensor = entry[1];
      tensors.push_back({nb::cast<std::string>(entry[0]), nb::cast<bool>(entry[2]) ? Role::weight : Role::buffer,
                         handle_of(tensor, interrupt_), nb::cast<bool>(entry[3]), placement_of(tensor)});
    }
    object_.add_module(std::move(tensors), {});
  }

  void note_change_in_forward(nb::handle parameter) const { object_.note_change_in_forward(parameter.ptr()); }

  void add_tensor(const std::string& name, nb::handle tensor) const {
    object_.add_tensor(name, handle_of(tensor, interrupt_), placement_of(tensor));
  }

  std::optional<StoredTensor> stored_tensor(const std::string& name, bool per_rank) const {
    return summary_of(object_.stored_tensor(object_.values().qualified(name)), per_rank);
  }

  void decline_tensors(const std::string& prefix) const { object_.decline_tensors(prefix); }

  void note_optimizer(const std::string& kind) const { object_.values().optimizer(kind); }

  std::string note_update(nb::handle parameter) const {
    DescribedTensor& weight = described(parameter);
    ObjectDescriber::note_update(weight);
    return weight.info.name;
  }

  void add_slot(nb::handle parameter, const std::string& slot, nb::handle tensor) const {
    const DescribedTensor& weight = described(parameter);
    DescribedTensor& added = object_.add_slot(weight, slot, handle_of(tensor, interrupt_), placement_of(tensor));
    added.changes_in_forward = weight.changes_in_forward;
  }

  std::optional<std::tuple<std::string, std::string_view>> stored_parameter(nb::handle parameter) const {
    const DescribedTensor& weight = described(parameter);
    if (!object_.fits_stored(weight)) return std::nullopt;
    const TensorInfo& stored = *object_.stored_tensor(weight.info.name);
    return std::tuple(stored.name, dtype_name(stored.dtype));
  }

  std::map<std::string, StoredSlot> stored_slots(nb::handle parameter) const {
    const std::string prefix = object_.values().qualified("");
    std::map<std::string, StoredSlot> slots;
    for (const Catalog::Entry* stored : object_.stored_slots(described(parameter))) {
      if (!stored->slot.starts_with(prefix)) continue;
      const bool was_cut = stored->holdings[0].rule != Rule{};
      slots[stored->slot.substr(prefix.size())] = {dtype_name(stored->dtype), stored->shape, was_cut};
    }
    return slots;
  }

  std::optional<bool> held_slots(nb::handle parameter) const {
    const Catalog& stored = description().stored->tensors.catalog();
    const auto held = [&](const TensorInfo* tensor) {
      const size_t index = stored.find(tensor->model, tensor->key()).value();
      return position_in(stored.rank_sets()[stored.holders(index)], description().rank).has_value();
    };
    const DescribedTensor& weight = described(parameter);
    if (description().mesh.size() == 1) return true;
    if (stored.mesh().size() != description().mesh.size() || !held(object_.stored_tensor(weight.info.name)))
      return std::nullopt;
    const std::string prefix = object_.values().qualified("");
    return std::ranges::any_of(object_.stored_slots(weight), [&](const Catalog::Entry* slot) {
      return slot->slot.starts_with(prefix) && held(slot);
    });
  }

  /// Gives the values to restore, and all that is stored for the group.
  std::pair<Values, Values> describe_group(
      const std::vector<std::string>& parameters,
      const std::vector<std::tuple<std::string, Value, std::optional<Value>>>& settings) {
    if (!groups_) groups_.emplace(object_);
    std::vector<Hyperparameter> hyperparameters;
    hyperparameters.reserve(settings.size());
    for (const auto& [name, current, configured] : settings) hyperparameters.push_back({name, current, configured});
    return {groups_->describe(parameters, hyperparameters), groups_->stored_values(parameters)};
  }

 private:
  Description& description() const { return object_.description(); }

  DescribedTensor& described(nb::handle parameter) const {
    if (DescribedTensor* known = object_.find_parameter(parameter.ptr())) return *known;
    return object_.parameter(parameter.ptr(), nb::cast<Shape>(parameter.attr("shape")));
  }

  std::optional<StoredTensor> summary_of(const TensorInfo* stored, bool per_rank) const {
    if (stored == nullptr) return std::nullopt;
    return StoredTensor{dtype_name(stored->dtype), object_.stored_shape(*stored, {.per_rank = per_rank})};
  }

  ObjectDescriber& object_;
  const Interrupt& interrupt_;
  std::optional<OptimizerGroups> groups_;
};

/// Its functions take the GIL.
class PythonGenerator final : public RandomGenerator {
 public:
  explicit PythonGenerator(nb::handle generator) : generator_(nb::borrow(generator)) {}

  std::string state() override { return from_bytes(nb::cast<nb::bytes>(generator_.get().attr("state")())); }
  void set_state(std::string state) override { generator_.get().attr("set_state")(to_bytes(state)); }
  void seed(uint64_t seed) override { generator_.get().attr("seed")(seed); }

 private:
  Ref generator_;
};

}  // namespace

TrackedObject::Part part_of(nb::callable describe, const Interrupt& interrupt) {
  return [describe = std::make_shared<Ref>(std::move(describe)), &interrupt](ObjectDescriber& object) {
    describe->get()(Describer(object, interrupt));
  };
}

MakeOutline outline_from(nb::callable outliner, const Interrupt& interrupt) {
  return [outliner = std::make_shared<Ref>(std::move(outliner)), &interrupt](ObjectDescriber& object) {
    const nb::object outline = outliner->get()(Describer(object, interrupt));
    return outline.is_none() ? std::nullopt : outline_of(outline);
  };
}

Registry::FindGenerators generators_from(nb::callable find) {
  return [find = std::make_shared<Ref>(std::move(find))](const std::vector<LocalTensor>& tensors) {
    std::set<int> gpus;
    for (const LocalTensor& tensor : tensors) {
      if (const auto gpu = tensor.memory ? gpu_of(*tensor.memory) : std::nullopt) gpus.insert(*gpu);
    }
    RandomGenerators generators;
    for (const auto [key, generator] : nb::cast<nb::dict>(find->get()(gpus)))
      generators[nb::cast<std::string>(key)] = std::make_shared<PythonGenerator>(generator);
    return generators;
  };
}

void bind_describer(nb::module_& module) {
  using nb::literals::operator""_a;
  nb::class_<Describer>(module, "Describer")
      .def_prop_ro("name", &Describer::name)
      .def_prop_ro("loading", &Describer::loading)
      .def_prop_ro("weights_only", &Describer::weights_only)
      .def_prop_ro("rank", &Describer::rank)
      .def_prop_ro("world_size", &Describer::world_size)
      .def_prop_ro("new_rank", &Describer::new_rank)
      .def_prop_ro("is_foreign", &Describer::is_foreign)
      .def("add_problem", &Describer::add_problem)
      .def("on_loaded", &Describer::on_loaded)
      .def("store", &Describer::store, "name"_a, "value"_a, "per_rank"_a)
      .def("stored_value", &Describer::stored_value, "name"_a, "per_rank"_a)
      .def("add_module", &Describer::add_module)
      .def("note_change_in_forward", &Describer::note_change_in_forward)
      .def("add_tensor", &Describer::add_tensor)
      .def("stored_tensor", &Describer::stored_tensor, "name"_a, "per_rank"_a)
      .def("decline_tensors", &Describer::decline_tensors)
      .def("note_optimizer", &Describer::note_optimizer)
      .def("note_update", &Describer::note_update)
      .def("add_slot", &Describer::add_slot)
      .def("stored_parameter", &Describer::stored_parameter)
      .def("stored_slots", &Describer::stored_slots)
      .def("held_slots", &Describer::held_slots)
      .def("describe_group", &Describer::describe_group);
}

}  // namespace cairn::python
