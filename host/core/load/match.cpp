#include "load/match.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "state/cast.h"

namespace cairn {
namespace {

/// Integers or 8-bit floats where wider floats belong are quantized, and mean nothing without their scales.
bool can_load(Dtype from, Dtype to) { return can_cast(from, to) || (is_integral(from) && is_integral(to)); }

class Matcher {
 public:
  Matcher(const Lookup& lookup, const std::vector<LocalTensor>& targets, LoadMode mode)
      : lookup_(lookup), stored_(lookup.catalog()), mode_(mode) {
    for (const LocalTensor& target : targets) {
      const TensorInfo& info = target.info;
      if (info.tied()) aliases_[{info.model, info.tied_to}].push_back(&info);
    }
    match_.used.resize(stored_.size());
  }

  void add(size_t local, const LocalTensor& target, const Mesh& mesh, int rank) {
    const TensorInfo& info = target.info;
    auto found = find_source(info);
    if (!found) return match_.problems.push_back(info.title() + " is missing");
    const bool own_copy = target.rule.per_rank && mode_ == LoadMode::train;
    if (own_copy) found = find_unstacked(stored_, stored_[*found], rank).value_or(*found);
    const TensorInfo& stored = stored_[*found];
    if (stored.shape != info.shape) {
      if (info.role == Role::weight) reshaped_.emplace(stored.model, stored.name);
      const bool may_grow = info.role == Role::buffer || info.role == Role::other;
      return match_.problems.push_back(
          fmt::format("{} has the shape {}, but is stored as {}{}", info.title(), format_shape(info.shape),
                      format_shape(stored.shape),
                      may_grow ? ". If it grows or shrinks in training, set `resizable` in its placement." : ""));
    }
    if (!can_load(stored.dtype, info.dtype)) {
      return match_.problems.push_back(
          fmt::format("{} is {}, but is stored as {}", info.title(), dtype_name(info.dtype), dtype_name(stored.dtype)));
    }
    if (mode_ == LoadMode::weights && !is_castable(stored.dtype) && stored.role == Role::weight) {
      quantized_layers_.emplace(stored.model, stored.name.substr(0, stored.name.rfind('.') + 1));
    }
    if (stored.dtype != info.dtype)
      ++match_.casts[fmt::format("{} to {}", dtype_name(stored.dtype), dtype_name(info.dtype))];
    const auto own = own_copy ? own_row(local, stored, rank) : std::nullopt;
    match_.reads.push_back(own.value_or(Match::Read{local, *found, target.rule.slice_of(info.shape, mesh, rank)}));
  }

  Match finish() {
    // An optimizer asks for no state of a weight whose shape has changed, and that is not a second problem.
    for (size_t tensor = 0; tensor < stored_.size() && !reshaped_.empty(); ++tensor) {
      if (reshaped_.contains({stored_[tensor].model, stored_[tensor].name})) match_.used[tensor] = 1;
    }
    for (size_t tensor = 0; tensor < stored_.size() && !quantized_layers_.empty(); ++tensor) {
      if (match_.used[tensor] != 0 || !is_scale_of_quantized_layer(stored_[tensor])) continue;
      match_.problems.push_back(stored_[tensor].title() +
                                " scales a quantized weight, but the model has no place for it");
    }
    return std::move(match_);
  }

 private:
  bool is_scale_of_quantized_layer(const TensorInfo& stored) const {
    if (!is_model_state(stored.role) || stored.tied()) return false;
    // bitsandbytes has LAYER.weight.absmax and LAYER.SCB, and the others LAYER.weight_scale and the like.
    const std::string name = stored.name.substr(0, stored.name.rfind(".absmax"));
    const size_t leaf = name.rfind('.') + 1;
    const bool is_scale =
        name != stored.name || name.find("scale", leaf) != std::string::npos || name.ends_with(".SCB");
    return is_scale && quantized_layers_.contains({stored.model, name.substr(0, leaf)});
  }

  /// Files that other tools wrote keep just one of the names of tied tensors, and not always the first.
  std::optional<size_t> find(const TensorInfo& info, const std::string& slot) {
    auto found = lookup_.find(info, slot);
    if (const auto aliases = aliases_.find({info.model, info.name}); aliases != aliases_.end()) {
      for (const TensorInfo* alias : aliases->second) {
        const auto other = lookup_.find(*alias, slot);
        if (found && other && other != found && info.role == Role::weight && slot.empty()) {
          match_.copies.emplace_back(*found, *other);
          match_.used[*other] = 1;
        }
        if (!found) found = other;
      }
    }
    if (found) match_.used[*found] = 1;
    return found;
  }

  /// A weight and its master stand in for each other when the precision has changed.
  std::optional<size_t> find_source(const TensorInfo& info) {
    if (info.role != Role::weight && info.role != Role::master) return find(info, info.slot);
    const auto weight = find(info, "");
    const auto master = mode_ == LoadMode::train ? find(info, std::string(kMasterSlot)) : std::nullopt;
    const bool weight_will_do = info.role == Role::weight && weight && stored_[*weight].dtype == info.dtype;
    return master && !weight_will_do ? master : weight;
  }

  std::optional<Match::Read> own_row(size_t local, const TensorInfo& first, int rank) const {
    const auto stack = stored_.find(first.model, tensor_key(first.name, stack_slot(first)));
    if (!stack || !stored_[*stack].rows) return std::nullopt;
    const Catalog::Entry& entry = stored_[*stack];
    const auto row = position_in(stored_.rank_sets()[*entry.rows], rank);
    if (!row || entry.dtype != first.dtype || Shape(entry.shape.begin() + 1, entry.shape.end()) != first.shape) {
      return std::nullopt;
    }
    return Match::Read{local, *stack, row_of(entry.shape, static_cast<int64_t>(*row))};
  }

  const Lookup& lookup_;
  const Catalog& stored_;
  LoadMode mode_;
  std::map<std::pair<std::string, std::string>, std::vector<const TensorInfo*>> aliases_;
  std::set<std::pair<std::string, std::string>> reshaped_;          ///< stored weights, by model and name
  std::set<std::pair<std::string, std::string>> quantized_layers_;  ///< by model, and what their names start with
  Match match_;
};

}  // namespace

Match match_tensors(const Lookup& lookup, const std::vector<LocalTensor>& targets, LoadMode mode, const Mesh& mesh,
                    int rank) {
  Matcher matcher(lookup, targets, mode);
  for (size_t local = 0; local < targets.size(); ++local) {
    if (!targets[local].info.tied()) matcher.add(local, targets[local], mesh, rank);
  }
  return matcher.finish();
}

bool must_be_used(const Catalog::Entry& stored, LoadMode mode) {
  // The run may have fewer ranks than the one that saved, so other ranks' copies of a per-rank tensor may go unread.
  const bool is_ranks_copy = stored.rows || (stored.role == Role::other && !stored.slot.empty());
  return !stored.tied() && !is_ranks_copy && (mode == LoadMode::train || is_model_state(stored.role));
}

}  // namespace cairn
