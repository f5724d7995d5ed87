#include "torch_files/weights.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cctype>
#include <optional>
#include <set>

#include "cairn/limits.hpp"
#include "torch_files/roles.h"

namespace cairn::plugin::torch_files {
namespace {

/// A value, and how one gets to it from the root.
struct Spot : Member {
  Place place;
  std::string path;  ///< the keys with dots between them, as a user writes them after "#"
};

using Spots = std::vector<Spot>;

std::string joined(const std::string& path, const std::string& key) { return path.empty() ? key : path + "." + key; }

Spot child_of(const Spot& parent, size_t position, Member member) {
  Spot child{std::move(member), parent.place, {}};
  child.place.push_back(position);
  child.path = joined(parent.path, child.key).substr(0, kMaxNameSize);
  return child;
}

template <typename Test>
Spots children_that(const Spot& parent, Test test) {
  Spots children;
  size_t position = 0;
  for (Member& member : members_of(*parent.value)) {
    if (test(member)) children.push_back(child_of(parent, position, std::move(member)));
    ++position;
  }
  return children;
}

std::string list_of_paths(const Spots& spots) {
  constexpr size_t kMostListed = 12;
  std::string text;
  for (size_t i = 0; i < std::min(spots.size(), kMostListed); ++i) text.append(i > 0 ? ", " : "").append(spots[i].path);
  return spots.size() > kMostListed ? text + " and " + std::to_string(spots.size() - kMostListed) + " more" : text;
}

/// A model's name is also a folder's, so the host allows few characters in it.
std::string model_name_for(const std::string& key) {
  std::string name = key.substr(0, 48);
  std::ranges::replace_if(name, [](unsigned char c) { return c > 127 || (std::isalnum(c) == 0 && c != '-'); }, '_');
  return name.empty() || name == kOtherModel || name == "cairn" || name == "latest" ? name + "_" : name;
}

struct FoundModel {
  Spot spot;
  bool takes_nested = true;  ///< false if only the dict's own tensors are weights
  std::string name = kDefaultModel;
  std::string prefix;  ///< only keys that start so are weights, and it is no part of their names
};

using FoundModels = std::vector<FoundModel>;

class ModelFinder {
 public:
  explicit ModelFinder(const Saved& saved) : saved_(saved), root_{{"", saved.root}, {}, {}} {}

  FoundModels find() const {
    if (!saved_.key.empty()) return {chosen_by_user()};
    if (saved_.top == Saved::Top::value) return search(root_);
    if (saved_.top == Saved::Top::parts) return each_as_model(children_that(root_, [](const Member&) { return true; }));
    const Spots files = children_that(root_, [](const Member& file) {
      return !is_key_of_training_state(file.key) &&
             (holds_weights(*file.value) || (is_usual_key(file.key) && holds_tensors(*file.value)));
    });
    if (files.size() > 1) {
      throw Error(
          CAIRN_INVALID,
          saved_.path +
              " has weights in several files, so name one file. If they are all parts of one checkpoint, write " +
              saved_.path + "#" + files[0].path + " instead. They are: " + list_of_paths(files));
    }
    return files.empty() ? FoundModels{} : search(files[0]);
  }

 private:
  FoundModels search(const Spot& spot) const {
    const Value& value = *spot.value;
    const std::vector<Member> members = members_of(value);
    if (is_optimizer(value)) return {};
    const auto is_tensor_member = [](const Member& member) { return is_tensor(*member.value); };
    if (is_tensor(value) || is_whole_module(value) || std::ranges::all_of(members, is_tensor_member)) return {{spot}};
    if (const std::optional<Spot> usual = under_usual_key(spot)) return {{below_usual_keys(*usual)}};

    const Spots nested = children_that(spot, [](const Member& member) {
      return !is_key_of_training_state(member.key) && holds_weights(*member.value);
    });
    const bool has_parameter_names = std::ranges::any_of(members, [](const Member& member) {
      return is_tensor(*member.value) && (member.key == "weight" || member.key.find('.') != std::string::npos);
    });
    if (has_parameter_names || (nested.empty() && has_own_weights(value))) return {{spot, false}};
    if (!nested.empty()) refuse_to_guess_beside_object(spot, nested);
    return nested.size() == 1 ? search(nested[0]) : each_as_model(nested);
  }

  FoundModels each_as_model(const Spots& spots) const {
    FoundModels models;
    std::set<std::string> names;
    for (const Spot& spot : spots) {
      std::string name = model_name_for(spot.key);
      while (!names.insert(name).second) name.append("_").append(std::to_string(models.size()));
      models.push_back({below_usual_keys(spot), true, name});
    }
    return models;
  }

  std::optional<Spot> under_usual_key(const Spot& spot) const {
    const Spots usual = children_that(
        spot, [](const Member& member) { return is_usual_key(member.key) && holds_tensors(*member.value); });
    if (usual.size() > 1) ask_for_key("has weights under several keys", usual);
    return usual.empty() ? std::nullopt : std::optional(usual[0]);
  }

  Spot below_usual_keys(const Spot& spot) const {
    const std::optional<Spot> usual = is_whole_module(*spot.value) ? std::nullopt : under_usual_key(spot);
    return usual ? below_usual_keys(*usual) : spot;
  }

  /// An object under a usual key may be the model itself, and the tensors beside it something else.
  void refuse_to_guess_beside_object(const Spot& spot, const Spots& others) const {
    const Spots objects = children_that(
        spot, [](const Member& member) { return is_usual_key(member.key) && member.value->kind == Kind::object; });
    if (objects.empty()) return;
    ask_for_key("has a " + std::string(objects[0].value->text) + " as " + objects[0].path +
                    ", which Cairn cannot look into, and tensors under other keys",
                others);
  }

  /// Keys may have dots of their own, so the longest that fits is taken at each step.
  FoundModel chosen_by_user() const {
    Spot spot = root_;
    for (std::string_view rest = saved_.key; !rest.empty();) {
      const Spots next = children_that(spot, [&](const Member& member) {
        return rest.starts_with(member.key) && (rest.size() == member.key.size() || rest[member.key.size()] == '.');
      });
      if (next.empty()) return child_module(spot, std::string(rest) + ".");
      const Spot& longest = *std::ranges::max_element(next, {}, [](const Spot& one) { return one.key.size(); });
      rest.remove_prefix(std::min(rest.size(), longest.key.size() + 1));
      if (rest.empty() && !holds_tensors(*longest.value)) refuse_key(spot);
      spot = longest;
    }
    return {below_usual_keys(spot)};
  }

  /// A state dict is flat, so a child of its module is known only by how its keys start.
  FoundModel child_module(const Spot& spot, std::string prefix) const {
    const auto is_its = [&](const Member& member) {
      return is_tensor(*member.value) && member.key.starts_with(prefix);
    };
    if (children_that(spot, is_its).empty()) refuse_key(spot);
    return {.spot = spot, .prefix = std::move(prefix)};
  }

  [[noreturn]] void refuse_key(const Spot& nearest) const {
    const auto is_choice = [](const Member& member) { return holds_tensors(*member.value); };
    Spots choices = children_that(nearest, is_choice);
    if (choices.empty()) choices = children_that(root_, is_choice);
    const std::string problem = "has no dict of tensors under '" + saved_.key + "'";
    if (choices.empty()) throw Error(CAIRN_INVALID, saved_.path + " " + problem + "; leave out #" + saved_.key);
    ask_for_key(problem, choices);
  }

  [[noreturn]] void ask_for_key(const std::string& problem, const Spots& choices) const {
    throw Error(CAIRN_INVALID, saved_.path + " " + problem + "; choose one by writing PATH#KEY, as in " + saved_.path +
                                   "#" + choices[0].path + ". The keys are: " + list_of_paths(choices));
  }

  const Saved& saved_;
  Spot root_;
};

/// torch.compile and DDP put these into a state dict's keys. With them, transformers would load none of the weights.
void remove_wrappers(std::vector<std::string>& names) {
  constexpr std::string_view kParallel = "module.";
  for (std::string& name : names) {
    if (name.starts_with("_orig_mod.")) name.erase(0, name.find('.') + 1);
    boost::replace_all(name, "._orig_mod.", ".");
  }
  // A module may also have a child of that name among others.
  if (!std::ranges::all_of(names, [&](const std::string& name) { return name.starts_with(kParallel); })) return;
  for (std::string& name : names) name.erase(0, kParallel.size());
}

class WeightNamer {
 public:
  explicit WeightNamer(const std::string& path) : path_(path) {}

  void add(const FoundModel& model) {
    const Value& top = *model.spot.value;
    if (is_tensor(top)) return add_tensor(model.spot.place, {model.name, "tensor"}, top);
    const bool has_more_than_weights = !model.takes_nested || has_optimizer(top);
    const Spots members = children_that(model.spot, [&](const Member& member) {
      if (!member.key.starts_with(model.prefix)) return false;
      if (is_tensor(*member.value)) return !has_more_than_weights || !is_bookkeeping(member);
      return model.takes_nested && !(has_more_than_weights && is_key_of_training_state(member.key));
    });
    std::vector<std::string> names;
    for (const Spot& member : members) names.push_back(member.key.substr(model.prefix.size()));
    remove_wrappers(names);
    for (size_t i = 0; i < members.size(); ++i) {
      Place place = members[i].place;
      add_below(place, {model.name, names[i]}, *members[i].value);
    }
  }

  std::map<Place, TensorName> take() { return std::move(weights_); }

 private:
  void add_below(Place& place, const TensorName& name, const Value& value) {
    if (is_tensor(value)) return add_tensor(place, name, value);
    // What a module's get_extra_state() gave is no weight, unless it is a tensor itself.
    if (is_optimizer(value) || name.name.ends_with("_extra_state")) return;
    place.push_back(0);
    for (const Member& member : members_of(value)) {
      if (is_tensor(*member.value) || !member.value->items.empty()) {
        add_below(place, {name.model, joined(name.name, member.key).substr(0, kMaxNameSize + 1)}, *member.value);
      }
      ++place.back();
    }
    place.pop_back();
  }

  void add_tensor(const Place& place, const TensorName& name, const Value& tensor) {
    if (tensor.kind == Kind::unreadable) {
      refuse(name, "is " + std::string(tensor.text) + ". Cairn reads only dense tensors of its own dtypes, so save " +
                       "a state_dict() of those, after .full_tensor(), .to_dense(), .dequantize() or .to(DTYPE)");
    }
    if (name.name.empty() || name.name.size() > kMaxNameSize || name.name.find('\0') != std::string::npos) {
      refuse(name, "has a name that is empty, too long or not plain text; rename it");
    }
    if (!names_.insert(name).second) refuse(name, "is there twice; rename one of them");
    weights_.emplace(place, name);
  }

  [[noreturn]] void refuse(const TensorName& weight, const std::string& problem) const {
    throw Error(CAIRN_INVALID, "the weight '" + weight.name.substr(0, std::min<size_t>(weight.name.find('\0'), 300)) +
                                   "' in " + path_ + " " + problem);
  }

  const std::string& path_;
  std::map<Place, TensorName> weights_;
  std::set<TensorName> names_;
};

}  // namespace

std::map<Place, TensorName> choose_weights(const Saved& saved) {
  WeightNamer namer(saved.path);
  for (const FoundModel& model : ModelFinder(saved).find()) namer.add(model);
  return namer.take();
}

}  // namespace cairn::plugin::torch_files
