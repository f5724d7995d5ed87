#include "checkpoint/history.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "state/state_json.h"

namespace cairn {
namespace {

JobSteps job_steps_from_json(const Json& json) {
  JobSteps steps;
  for (const auto& [job, step] : json.get_ref<const Json::object_t&>()) steps[job] = integer_from_json(step);
  return steps;
}

}  // namespace

void extend(JobSteps& all, const JobSteps& more) {
  for (const auto& [job, step] : more) all[job] = std::max(all[job], step);
}

Json history_to_json(const History& history) {
  return {{"ancestors", history.ancestors},
          {"undone", history.undone},
          {"seen", history.seen},
          {"earlier_branches", history.earlier_branches},
          {"loaded_in_part", history.loaded_in_part}};
}

History history_from_json(const Json& json) {
  return {job_steps_from_json(json.at("ancestors")), job_steps_from_json(json.at("undone")),
          job_steps_from_json(json.at("seen")), json.at("earlier_branches").get<std::set<std::string>>(),
          json.at("loaded_in_part").get<std::set<std::string>>()};
}

}  // namespace cairn
