// The commands of the `cairn` program, one file each. Each gives the exit status or throws cairn::Error.
//
// To add a command, declare its arguments and its function here, write the function in NAME.cpp in this folder, and
// give it its name and flags in ../main.cpp. A command only reads arguments and prints. Work that takes more than a
// page goes in host/tools.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cairn::cli {

/// Whether this program has the trainer. The one in the Python wheel has not.
constexpr bool kBuiltWithTorch = CAIRN_WITH_TORCH;

struct NoArguments {};
int init(const NoArguments& arguments);

/// Where a command looks for plugins, besides the usual places.
struct PluginFolders {
  std::vector<std::string> dirs;
  std::optional<std::string> config;  ///< a run's TOML file, whose plugins.dirs are searched too
};

struct TrainArguments {
  std::filesystem::path config;
  std::optional<int> nproc;
  std::vector<std::string> overrides;
  std::optional<int64_t> stop_after;
  bool dry_run = false;
};
int train(const TrainArguments& arguments);

struct ListArguments {
  PluginFolders plugin_folders;
  std::filesystem::path folder;
  bool json = false;
};
int ls(const ListArguments& arguments);

struct InspectArguments {
  PluginFolders plugin_folders;
  std::filesystem::path checkpoint;
  bool json = false;
};
int inspect(const InspectArguments& arguments);

struct VerifyArguments {
  PluginFolders plugin_folders;
  std::filesystem::path checkpoint;
  std::vector<std::string> accepted;
};
int verify(const VerifyArguments& arguments);

struct DiffArguments {
  PluginFolders plugin_folders;
  std::filesystem::path first;
  std::filesystem::path second;
  bool weights = false;
};
int diff(const DiffArguments& arguments);

struct UnpackArguments {
  PluginFolders plugin_folders;
  std::filesystem::path source;
  std::filesystem::path destination;
  bool overwrite = false;
  bool follow_links = false;
};
int unpack(const UnpackArguments& arguments);

struct ConvertArguments : UnpackArguments {
  std::string plugin;
  int world_size = 1;
  std::vector<std::string> options;
};
int convert(const ConvertArguments& arguments);

struct PluginsArguments {
  PluginFolders plugin_folders;
};
int list_plugins(const PluginsArguments& arguments);

struct CheckArguments {
  std::filesystem::path library;
  std::optional<std::string> url;
  std::vector<std::string> options;
};
int check_plugin(const CheckArguments& arguments);

}  // namespace cairn::cli
