#include "torch_files/roles.h"

#include <algorithm>
#include <cctype>

#include "cairn/model_files.hpp"

namespace cairn::plugin::torch_files {
namespace {

/// Whether a word of the key starts with one of these, in any case.
bool has_word(std::string_view key, std::initializer_list<std::string_view> starts) {
  std::string lower(key.substr(0, 200));
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (size_t i = 0; i < lower.size(); ++i) {
    const bool starts_word = i == 0 || std::isalpha(static_cast<unsigned char>(lower[i - 1])) == 0;
    if (starts_word && starts_with_any(std::string_view(lower).substr(i), starts)) return true;
  }
  return false;
}

bool is_one_number(const Value& value) { return value.kind == Kind::tensor && element_count(value.tensor->shape) == 1; }
bool is_dotted(const Member& member) { return member.key.find('.') != std::string::npos; }

/// LibTorch writes a module's children and a user's keys alike, so what else is there must decide.
bool is_archive_of_module(const Value& archive) {
  const std::vector<Member> members = members_of(archive);
  const auto is_model = [](const Member& member) { return is_usual_key(member.key) && holds_tensors(*member.value); };
  if (has_optimizer(archive)) {
    // Whole models have layers in them, while layers have weights.
    const auto is_child = [](const Member& member) { return holds_tensors(*member.value); };
    const auto is_layer = [&](const Member& member) {
      return !is_model(member) && member.value->find("weight") != nullptr;
    };
    return std::ranges::count_if(members, is_child) > 1 && std::ranges::any_of(members, is_layer);
  }
  if (std::ranges::none_of(members, is_model)) return true;
  const auto is_more_of_module = [&](const Member& member) {
    if (is_tensor(*member.value)) return !is_bookkeeping(member);
    return member.value->kind == Kind::dict && !is_model(member) && !is_key_of_training_state(member.key);
  };
  return members.size() == 1 || std::ranges::any_of(members, is_more_of_module);
}

}  // namespace

bool is_usual_key(std::string_view key) {
  return key == "model" || key == "state_dict" || key == "model_state_dict" || key == "module";
}

bool is_key_of_training_state(std::string_view key) {
  return has_word(key, {"callbacks", "dataloader", "loader", "loops", "metric", "optim", "random", "rng", "sampler",
                        "scaler", "sched", "train_state"});
}

bool is_optimizer(const Value& value) { return value.find("param_groups") != nullptr; }

bool has_optimizer(const Value& container) {
  return std::ranges::any_of(container.items, [](const Value* item) { return is_optimizer(*item); });
}

bool is_bookkeeping(const Member& tensor) {
  if (tensor.value->kind != Kind::tensor || is_dotted(tensor)) return false;
  if (tensor.value->tensor->dtype == Dtype{CAIRN_UINT, 8}) {
    const Shape cpu_generator{5056};
    if (tensor.value->tensor->shape == cpu_generator || has_word(tensor.key, {"generator", "random", "rng"}))
      return true;
  }
  return is_one_number(*tensor.value) &&
         has_word(tensor.key, {"acc", "best", "epoch", "iter", "loss", "lr", "samples", "seed", "step", "tokens"});
}

bool is_whole_module(const Value& dict) {
  return dict.origin == Origin::module || (dict.origin == Origin::archive && is_archive_of_module(dict));
}

bool holds_tensors(const Value& value) {
  if (value.kind != Kind::dict || is_optimizer(value)) return false;
  return std::ranges::any_of(value.items, [](const Value* item) { return is_tensor(*item) || holds_tensors(*item); });
}

bool has_own_weights(const Value& dict) {
  return std::ranges::any_of(members_of(dict), [](const Member& member) {
    return is_tensor(*member.value) && !is_bookkeeping(member) &&
           (!is_one_number(*member.value) || is_dotted(member) || member.key == "weight");
  });
}

bool holds_weights(const Value& value) {
  if (value.kind != Kind::dict || is_optimizer(value)) return false;
  if (value.origin == Origin::module) return holds_tensors(value);
  return has_own_weights(value) || std::ranges::any_of(members_of(value), [](const Member& member) {
           if (is_usual_key(member.key)) return holds_tensors(*member.value);
           return !is_key_of_training_state(member.key) && holds_weights(*member.value);
         });
}

}  // namespace cairn::plugin::torch_files
