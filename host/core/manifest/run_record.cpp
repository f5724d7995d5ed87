#include "manifest/run_record.h"

#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "manifest/sealed.h"
#include "manifest/verify.h"
#include "state/state_json.h"

namespace cairn {
namespace {

constexpr int kRunRecordFormat = 1;

/// It is sealed, since a wrong digit in it could make a run disown its checkpoints, or go back to an abandoned branch.
RunRecord decode_run_record(const std::string& text, const Path& path) {
  RunRecord record;
  unseal(text, path, kRunRecordFormat, [&](std::string_view /*members*/) {
    const Json json = parse_json(text);
    record = {.id = json.at("run"), .origin_sequence = integer_from_json(json.at("seed_sequence"))};
    record.lineage = lineage_from_json(json.at("lineage"), record.id);
    for (const Json& branch : json.at("earlier")) record.earlier.push_back(lineage_from_json(branch, record.id));
    for (const Json& name : json.at("earlier_damage")) record.earlier_damage.push_back(bytes_from_json(name));
    if (!json.contains("history")) {
      record.history = history_from_forks(record.lineage, record.id);
      return;
    }
    record.origin_job = json.at("seed_job");
    record.history = history_from_json(json.at("history"));
    record.caught_up = job_steps_from_json(json.at("caught_up"));
    record.folder = folder_from_json(json.at("folder"));
    if (!json.contains("job_number")) return;
    record.job_number = integer_from_json(json.at("job_number"), 0, INT32_MAX);
    for (const auto& [stream, dir] : json.at("local_dirs").items()) record.local_dirs[stream] = bytes_from_json(dir);
  });
  return record;
}

}  // namespace

std::optional<RunRecord> read_run_record(Store& store, const Path& run_folder) {
  const Path path = run_folder / kRunRecordName;
  if (!exists(store, path)) return std::nullopt;
  try {
    RunRecord record;
    read_twice_if_damaged([&] { record = decode_run_record(read_text(store, path, 64 * kBlockSize), path); });
    return record;
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    fail(Kind::failed, "{}. Delete it, and the run goes on from its newest checkpoint.", error.what());
  }
}

std::string encode_run_record(const RunRecord& record) {
  Json earlier = Json::array();
  for (const Lineage& branch : record.earlier) earlier.push_back(lineage_to_json(branch));
  Json earlier_damage = Json::array();
  for (const std::string& name : record.earlier_damage) earlier_damage.push_back(value_to_json(name));
  std::vector<SealedMember> members{{"run", Json(record.id).dump()},
                                    {"lineage", lineage_to_json(record.lineage).dump()},
                                    {"seed_sequence", std::to_string(record.origin_sequence)},
                                    {"earlier", earlier.dump()},
                                    {"earlier_damage", earlier_damage.dump()},
                                    {"seed_job", Json(record.origin_job).dump()},
                                    {"history", history_to_json(record.history).dump()},
                                    {"caught_up", Json(record.caught_up).dump()},
                                    {"folder", folder_to_json(record.folder).dump()}};
  if (record.job_number > 0) {
    Json local_dirs = Json::object();
    for (const auto& [stream, dir] : record.local_dirs) local_dirs[stream] = value_to_json(dir);
    members.insert(members.end(),
                   {{"job_number", std::to_string(record.job_number)}, {"local_dirs", local_dirs.dump()}});
  }
  return seal(kRunRecordFormat, members);
}

}  // namespace cairn
