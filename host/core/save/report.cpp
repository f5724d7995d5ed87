#include "save/report.h"

#include <nlohmann/json.hpp>

#include "state/state_json.h"

namespace cairn {

std::string encode_report(const Report& report) {
  const Json json{files_to_json(report.files), value_to_json(report.result), values_to_json(report.values),
                  report.finite};
  return json.dump();
}

Report decode_report(std::string_view text) {
  const Json json = Json::parse(text);
  return {files_from_json(json[0]), bytes_from_json(json[1]), values_from_json(json[2]), json[3]};
}

}  // namespace cairn
