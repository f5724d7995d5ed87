// The commands of the `cairn` program, one file each. Each gives the exit status or throws cairn::Error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cairn::cli {

struct TrainArguments {
  std::filesystem::path config;
  std::optional<int> nproc;
  std::vector<std::string> overrides;
  std::optional<int64_t> stop_after;
};
int train(const TrainArguments& arguments);

}  // namespace cairn::cli
