#include "manifest/history.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "state/state_json.h"

namespace cairn {

JobSteps job_steps_from_json(const Json& json) {
  JobSteps steps;
  for (const auto& [job, step] : json.get_ref<const Json::object_t&>()) steps[job] = integer_from_json(step);
  return steps;
}

void extend(JobSteps& all, const JobSteps& more) {
  for (const auto& [job, step] : more) all[job] = std::max(all[job], step);
}

Json history_to_json(const History& history) {
  return {{"ancestors", history.ancestors},
          {"undone", history.undone},
          {"seen", history.seen},
          {"earlier_branches", history.earlier_branches},
          {"loaded_in_part", history.loaded_in_part},
          {"not_ancestors", history.not_ancestors}};
}

History history_from_json(const Json& json) {
  const auto steps = [&](const char* name) { return job_steps_from_json(json.at(name)); };
  const auto words = [&](const char* name) { return json.at(name).get<std::set<std::string>>(); };
  return {steps("ancestors"),        steps("undone"),         steps("seen"),
          words("earlier_branches"), words("loaded_in_part"), words("not_ancestors")};
}

}  // namespace cairn
