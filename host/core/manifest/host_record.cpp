#include "manifest/host_record.h"

#include <nlohmann/json.hpp>

#include "manifest/sealed.h"
#include "state/state_json.h"
#include "store/blocks.h"

namespace cairn {
namespace {

constexpr int kHostRecordFormat = 1;

}  // namespace

std::optional<HostRecord> read_host_record(Store& store, const Path& folder) {
  const Path path = folder / kHostRecordName;
  if (!exists(store, path)) return std::nullopt;
  const std::string text = read_text(store, path, kBlockSize);
  HostRecord record;
  unseal(text, path, kHostRecordFormat, [&](std::string_view /*members*/) {
    const Json json = parse_json(text);
    record = {bytes_from_json(json.at("host")), bytes_from_json(json.at("run_folder")), json.at("token")};
  });
  return record;
}

std::string encode_host_record(const HostRecord& record) {
  return seal(kHostRecordFormat, {{"host", value_to_json(record.host).dump()},
                                  {"run_folder", value_to_json(record.run_folder).dump()},
                                  {"token", Json(record.token).dump()}});
}

}  // namespace cairn
