#include "tracking/object_describer.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/text.h"
#include "tracking/ties.h"

namespace cairn {
namespace {

void require_defined(const TensorInfo& info, const TensorHandle* handle) {
  if (handle == nullptr) fail(Kind::usage, "{} is an undefined tensor", info.title());
}

}  // namespace

Shape DescribedTensor::whole_shape() const {
  if (placement.shape) return *placement.shape;
  const std::span<const int64_t> shape = handle->view().shape;
  return {shape.begin(), shape.end()};
}

void ObjectDescriber::add_module(std::vector<ModuleTensor> tensors, const Layout& layout) {
  const size_t start = tensors_.size();
  std::vector<TensorView> views;
  views.reserve(tensors.size());
  for (auto& [name, role, handle, frozen, placement] : tensors) {
    DescribedTensor& tensor =
        add(name, "", role, std::move(handle), placement.value_or(Placement{.per_rank = role == Role::buffer}));
    tensor.info.frozen = frozen;
    views.push_back(tensor.handle->view());
  }

  const std::vector<size_t> firsts = find_ties(views);
  std::vector<std::string> names;
  for (size_t index = 0; index < views.size(); ++index) {
    DescribedTensor& tensor = tensors_[start + index];
    DescribedTensor& first = tensors_[start + firsts[index]];
    if (&first != &tensor) tensor.tied_to = &first;
    if (const auto placed = layout.find(tensor.info.name); placed != layout.end()) first.placement = placed->second;
    if (tensor.info.role == Role::weight) parameters_[views[index].id] = &first;
    if (!layout.empty()) names.push_back(tensor.info.name);
  }
  check_layout(layout, std::move(names));
}

void ObjectDescriber::check_layout(const Layout& layout, std::vector<std::string> names) const {
  std::ranges::sort(names);
  for (const auto& [name, placement] : layout) {
    if (std::ranges::binary_search(names, name)) continue;
    const auto meant = near_miss(name, names);
    fail(Kind::usage, "the layout of '{}' places '{}', which is no parameter or buffer of its module.{}", name_, name,
         meant ? " Did you mean '" + *meant + "'?" : "");
  }
}

void ObjectDescriber::add_tensor(const std::string& name, std::unique_ptr<TensorHandle> tensor,
                                 const Placement& placement) {
  add(values_.qualified(name), "", Role::other, std::move(tensor), placement);
}

bool ObjectDescriber::stays_absent(const std::string& name, bool present) {
  const std::string key = "cairn/undefined/" + values_.key(name);
  if (!description_.loading()) {
    if (!present) description_.state.rank_values[key] = true;
    return false;
  }
  if (!description_.stored->rank_values.contains(key)) return false;
  if (const auto of_other_ranks = description_.stored->tensors.find(name_, values_.qualified(name)))
    description_.declined.push_back(*of_other_ranks);
  return true;
}

void ObjectDescriber::decline_tensors(const std::string& prefix) {
  const Catalog& stored = description_.stored->tensors.catalog();
  for (const Catalog::Entry& entry : stored.starting_with(name_, values_.qualified(prefix)))
    description_.declined.push_back(&entry - stored.entries().data());
}

DescribedTensor* ObjectDescriber::find_parameter(const void* id) {
  const auto found = parameters_.find(id);
  return found != parameters_.end() ? found->second : nullptr;
}

DescribedTensor& ObjectDescriber::parameter(const void* id, std::span<const int64_t> shape) {
  DescribedTensor* const found = find_parameter(id);
  if (found == nullptr) {
    fail(Kind::usage,
         "the optimizer of '{}' has a parameter of shape {} that is not its module's. Track an optimizer with a "
         "module that holds all of its parameters.",
         name_, format_shape(Shape(shape.begin(), shape.end())));
  }
  return *found;
}

void ObjectDescriber::note_change_in_forward(const void* id) {
  if (DescribedTensor* const found = find_parameter(id)) found->changes_in_forward = true;
}

void ObjectDescriber::note_slot(DescribedTensor& parameter, const std::string& slot) {
  note_update(parameter);
  if (slot.empty() || slot == kMasterSlot)
    fail(Kind::usage, "a slot of {} cannot be named '{}'", parameter.info.title(), slot);
}

DescribedTensor& ObjectDescriber::add_slot(const DescribedTensor& parameter, const std::string& slot,
                                           std::unique_ptr<TensorHandle> tensor, const Placement& placement) {
  DescribedTensor& added = add(parameter.info.name, values_.qualified(slot), Role::slot, std::move(tensor), placement);
  added.owned_by_optimizer = true;
  return added;
}

void ObjectDescriber::add_master(DescribedTensor& parameter, std::unique_ptr<TensorHandle> tensor,
                                 const std::optional<Placement>& placement) {
  note_update(parameter);
  DescribedTensor& master = add(parameter.info.name, std::string(kMasterSlot), Role::master, std::move(tensor),
                                placement.value_or(parameter.placement));
  master.owned_by_optimizer = true;
}

void ObjectDescriber::use_shard(DescribedTensor& parameter, std::unique_ptr<TensorHandle> tensor,
                                const Placement& placement) {
  require_defined(parameter.info, tensor.get());
  note_update(parameter);
  parameter.handle = std::move(tensor);
  parameter.placement = placement;
}

DescribedTensor& ObjectDescriber::add(const std::string& name, const std::string& slot, Role role,
                                      std::unique_ptr<TensorHandle> tensor, Placement placement) {
  TensorInfo info{.model = name_, .name = name, .slot = slot, .role = role};
  require_defined(info, tensor.get());
  return tensors_.emplace_back(DescribedTensor{std::move(info), std::move(tensor), std::move(placement)});
}

Rule ObjectDescriber::rule_of(const DescribedTensor& tensor) const {
  TensorInfo info = tensor.info;
  info.shape = tensor.whole_shape();
  return Rule::of(tensor.placement, info, description_.mesh, tensor.handle->view().chunks);
}

bool ObjectDescriber::is_sharded(const DescribedTensor& parameter) const {
  const Rule rule = rule_of(parameter);
  return rule.split || rule.flat || rule.slice || !rule.chunks.empty();
}

Slice ObjectDescriber::slice_of(const DescribedTensor& parameter) const {
  return rule_of(parameter).slice_of(parameter.whole_shape(), description_.mesh, description_.rank);
}

const TensorInfo* ObjectDescriber::find_stored(const std::string& name, const std::string& slot) const {
  if (!description_.loading()) return nullptr;
  const Lookup& lookup = description_.stored->tensors;
  const auto found = lookup.find(name_, name, slot);
  return found ? &lookup.catalog()[*found] : nullptr;
}

const ObjectDescriber::StoredParameter& ObjectDescriber::stored_parameter(const DescribedTensor& parameter) const {
  if (stored_parameter_.described == &parameter) return stored_parameter_;
  stored_parameter_ = {&parameter, stored_tensor(parameter.info.name)};
  if (const TensorInfo* weight = stored_parameter_.weight) {
    const Catalog& catalog = description_.stored->tensors.catalog();
    stored_parameter_.candidates = catalog.starting_with(weight->model, weight->name + ":");
  }
  return stored_parameter_;
}

bool ObjectDescriber::fits_stored(const DescribedTensor& parameter) const {
  const TensorInfo* stored = stored_parameter(parameter).weight;
  if (stored == nullptr) return false;
  const std::optional<Shape>& whole = parameter.placement.shape;
  return whole ? stored->shape == *whole : std::ranges::equal(stored->shape, parameter.handle->view().shape);
}

const TensorInfo* ObjectDescriber::stored_slot(const DescribedTensor& parameter, const std::string& slot) const {
  const auto& [described, weight, candidates] = stored_parameter(parameter);
  const std::string qualified = values_.qualified(slot);
  for (const Catalog::Entry& entry : candidates) {
    if (entry.slot == qualified && entry.name == weight->name) return fits_stored(parameter) ? &entry : nullptr;
  }
  return nullptr;
}

std::vector<const Catalog::Entry*> ObjectDescriber::stored_slots(const DescribedTensor& parameter) const {
  std::vector<const Catalog::Entry*> slots;
  if (!fits_stored(parameter)) return slots;
  const auto& [described, weight, candidates] = stored_parameter(parameter);
  for (const Catalog::Entry& entry : candidates) {
    if (entry.role == Role::slot && entry.name == weight->name) slots.push_back(&entry);
  }
  return slots;
}

std::string ObjectDescriber::stored_name(const std::string& name) const {
  const TensorInfo* stored = stored_tensor(name);
  return stored != nullptr ? stored->name : "";
}

const Shape& ObjectDescriber::stored_shape(const TensorInfo& stored, const Placement& placement) const {
  const Catalog& catalog = description_.stored->tensors.catalog();
  const bool own_copy = placement.per_rank && !description_.weights_only();
  const auto unstacked = own_copy ? find_unstacked(catalog, stored, description_.rank) : std::nullopt;
  return unstacked ? catalog[*unstacked].shape : stored.shape;
}

Shape ObjectDescriber::shape_to_load(const TensorInfo& stored, const Placement& placement) const {
  TensorInfo info = stored;
  info.shape = placement.shape.value_or(stored_shape(stored, placement));
  const Slice slice =
      Rule::of(placement, info, description_.mesh).slice_of(info.shape, description_.mesh, description_.rank);
  const bool is_box = !placement.flat && slice.count() == element_count(slice.extent);
  return is_box ? slice.extent : Shape{slice.count()};
}

void ObjectDescriber::finish(const ExportName& export_name) {
  description_.state.tensors.reserve(description_.state.tensors.size() + tensors_.size());
  for (DescribedTensor& tensor : tensors_) {
    TensorInfo& info = tensor.info;
    // A master needs the export name too, since loading an export fills it from the weight of that name.
    if (export_name && (is_model_state(info.role) || info.role == Role::master)) {
      std::string name = export_name(info.name);
      if (name != info.name) info.export_name = std::move(name);
    }
    if (tensor.placement.resizable && description_.loading()) take_stored_shape(tensor);
    description_.state.tensors.push_back(declare(tensor));
  }
}

std::vector<const void*> ObjectDescriber::ids() const {
  std::vector<const void*> ids;
  ids.reserve(tensors_.size());
  for (const DescribedTensor& tensor : tensors_) ids.push_back(tensor.handle->view().id);
  return ids;
}

void ObjectDescriber::take_stored_shape(DescribedTensor& tensor) const {
  const Lookup& lookup = description_.stored->tensors;
  const auto found = lookup.find(tensor.info, tensor.info.slot);
  if (!found) return;
  const Shape& shape = stored_shape(lookup.catalog()[*found], tensor.placement);
  if (shape != tensor.whole_shape()) tensor.handle->resize_for_load(shape);
}

LocalTensor ObjectDescriber::declare(const DescribedTensor& tensor) const {
  const DescribedTensor& data = tensor.tied_to != nullptr ? *tensor.tied_to : tensor;
  const TensorView view = data.handle->view();
  LocalTensor local{{tensor.info}};
  TensorInfo& info = local.info;
  if (!view.storable()) {
    fail(Kind::usage, "{} is a {}, which Cairn cannot store. Keep it dense and in a common dtype.", info.title(),
         data.handle->type_name());
  }
  info.dtype = *view.dtype;
  info.shape = data.whole_shape();
  local.rule = Rule::of(data.placement, info, description_.mesh, view.chunks);
  if (tensor.tied_to != nullptr) {
    info.tied_to = data.info.name;
    return local;
  }
  const int64_t elements = std::reduce(view.shape.begin(), view.shape.end(), int64_t{1}, std::multiplies());
  const int64_t placed = local.rule.slice_of(info.shape, description_.mesh, description_.rank).count();
  if (elements != placed) {
    fail(Kind::usage,
         "{} has {} elements, but its placement gives this rank {} of the whole {}. Leave out any padding.",
         info.title(), elements, placed, format_shape(info.shape));
  }
  local.memory = data.handle->memory();
  local.constant_until_update = data.constant_until_update();
  return local;
}

}  // namespace cairn
