#include "foreign/counters.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace cairn {
namespace {

constexpr const char* kRemedy = "If that is wrong, save the file again with the finished steps as 'global_step'.";

struct Counter {
  const Node* node = nullptr;
  int64_t count = 0;
};

std::optional<int64_t> as_count(const std::optional<double>& number) {
  return number && *number >= 0 ? whole_number(*number) : std::nullopt;
}

/// The first of `keys` that holds a count, at the top or in the dict that some trainers have for such things.
std::optional<Counter> find_counter(Translation& translation, std::initializer_list<std::string_view> keys) {
  const Node& top = translation.contents().top();
  for (const Node* dict : {&top, top.find("train_state"), top.find("trainer_state")}) {
    for (const std::string_view key : keys) {
      const Node* node = dict != nullptr ? dict->find(key) : nullptr;
      const bool is_weight = node != nullptr && node->type == Node::Type::tensor &&
                             is_model_state(translation.contents().catalog()[node->tensor].role) &&
                             translation.is_taken(*node);
      if (node == nullptr || is_weight) continue;
      if (const std::optional<int64_t> count = as_count(translation.contents().read_numbers({node})[0])) {
        translation.take(*node);
        return Counter{node, *count};
      }
    }
  }
  return std::nullopt;
}

/// The most that any parameter has had. Nothing if the optimizer does not count, as SGD does not.
std::optional<int64_t> count_updates(const Contents& contents, const StoredOptimizer& optimizer) {
  std::vector<const Node*> steps;
  for (const StoredOptimizer::Parameter* parameter : optimizer.parameters()) {
    if (const auto step = parameter->state.find("step"); step != parameter->state.end()) steps.push_back(step->second);
  }
  std::optional<int64_t> most;
  for (const std::optional<double>& number : contents.read_numbers(steps)) most = std::max(most, as_count(number));
  return most;
}

}  // namespace

Counters find_counters(Translation& translation, const std::vector<const StoredOptimizer*>& optimizers) {
  std::set<int64_t> updates;
  for (const StoredOptimizer* optimizer : optimizers) {
    if (const std::optional<int64_t> count = count_updates(translation.contents(), *optimizer)) updates.insert(*count);
  }
  const std::optional<Counter> step =
      find_counter(translation, {"global_step", "step", "iteration", "iter_num", "iter"});

  Counters counters;
  int64_t& count = counters.progress.step;
  // A loop that saves its index after the update is one behind the steps that it has finished. But DCP, which stores
  // names, makes an update of its own if it is asked for the state of a new optimizer.
  const bool is_index = step && step->node->key != "global_step" && updates == std::set{step->count + 1} &&
                        std::ranges::all_of(optimizers, &StoredOptimizer::has_positions);
  if (is_index) {
    count = step->count + 1;
    counters.doubt = fmt::format(
        "its '{}' is {}, but its optimizer has made {} updates, so that is taken for the index of the last finished "
        "step. {}",
        step->node->path, step->count, count, kRemedy);
  } else if (step) {
    count = step->count;
    if (!updates.empty() && *updates.begin() > count) {
      counters.doubt = fmt::format("its '{}' is {}, but its optimizer has made {} updates. The run is at step {}. {}",
                                   step->node->path, count, *updates.begin(), count, kRemedy);
    }
  } else if (updates.size() == 1) {
    count = *updates.begin();
  } else {
    counters.doubt = "it does not say how many steps were made, so the run is at step 0. set_progress() changes that.";
  }
  if (step && !is_index) {
    counters.sources.push_back(fmt::format("step {} from '{}'", count, step->node->path));
  } else if (updates.size() == 1) {
    counters.sources.push_back(fmt::format("step {} from the optimizer's count of updates", count));
  }
  if (const std::optional<Counter> epoch = find_counter(translation, {"epoch"})) {
    counters.progress.epoch = epoch->count;
    counters.sources.push_back(fmt::format("epoch {} from '{}'", epoch->count, epoch->node->path));
  }
  return counters;
}

}  // namespace cairn
