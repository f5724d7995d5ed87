// The commands of the `cairn` program, one file each. Each gives the exit status or throws cairn::Error.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cairn::cli {

struct NoArguments {};
int init(const NoArguments& arguments);

struct TrainArguments {
  std::filesystem::path config;
  std::optional<int> nproc;
  std::vector<std::string> overrides;
  std::optional<int64_t> stop_after;
  bool dry_run = false;
};
int train(const TrainArguments& arguments);

struct ListArguments {
  std::filesystem::path folder;
  bool json = false;
};
int ls(const ListArguments& arguments);

struct InspectArguments {
  std::filesystem::path checkpoint;
  bool json = false;
};
int inspect(const InspectArguments& arguments);

struct VerifyArguments {
  std::filesystem::path checkpoint;
};
int verify(const VerifyArguments& arguments);

struct DiffArguments {
  std::filesystem::path first;
  std::filesystem::path second;
  bool weights = false;
};
int diff(const DiffArguments& arguments);

struct UnpackArguments {
  std::filesystem::path source;
  std::filesystem::path destination;
  bool overwrite = false;
};
int unpack(const UnpackArguments& arguments);

struct ConvertArguments : UnpackArguments {
  std::string plugin;
  int world_size = 1;
  std::vector<std::string> options;
};
int convert(const ConvertArguments& arguments);

int list_plugins(const NoArguments& arguments);

struct CheckArguments {
  std::filesystem::path library;
};
int check_plugin(const CheckArguments& arguments);

}  // namespace cairn::cli
