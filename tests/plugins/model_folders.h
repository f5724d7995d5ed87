// Model folders as other people make them, and the commands on them.
#pragma once

#include <gmock/gmock.h>

#include "checkpoint/side_files.h"
#include "convert/convert.h"
#include "diff/diff.h"
#include "plugins/hf_exports.h"
#include "plugins/safetensors_bytes.h"
#include "store/file_system.h"

namespace cairn::test {

/// What `body`, which must not fail, writes to the log.
inline std::string log_of(const std::function<void()>& body) {
  testing::internal::CaptureStderr();
  const std::string failure = failure_of(body);
  std::string log = testing::internal::GetCapturedStderr();
  EXPECT_EQ(failure, "");
  return log;
}

inline const std::string kToyConfig = R"({"model_type": "toy"})";

/// A file of tensors of two bytes each. `metadata` is a JSON object.
inline std::string file_with_tensors(const Texts& tensors, const std::string& metadata = "null") {
  std::string header = R"({"__metadata__":)" + metadata;
  std::string data;
  for (const auto& [key, bytes] : tensors) {
    header.append(",\"").append(key).append(R"(":{"dtype":"U8","shape":[2],"data_offsets":[)");
    header.append(std::to_string(data.size())).append(",").append(std::to_string(data.size() + 2)).append("]}");
    data += bytes;
  }
  return safetensors_bytes(header + "}", data);
}

class ModelFolders : public testing::Test {
 protected:
  void write(const std::string& folder, const Texts& files) const {
    for (const auto& [name, contents] : files) write_file(root_ / folder / name, contents);
  }

  /// A config, the tensor "w", and these files.
  void write_model(const std::string& folder, const Texts& files = {}) const {
    write(folder, {{"config.json", kToyConfig}, {"model.safetensors", file_with_tensor("w")}});
    write(folder, files);
  }

  /// Hidden ones too, but not the manifest.
  Texts files_of(const std::string& folder) const {
    Texts files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root_ / folder)) {
      if (entry.is_regular_file()) files[entry.path().lexically_relative(root_ / folder)] = read_file(entry.path());
    }
    files.erase("cairn.json");
    return files;
  }

  Checkpoint open(const std::string& folder, OutsideLinks links = OutsideLinks::model_files) {
    return {FileSystem::local(), plugins_, root_ / folder, links};
  }

  /// This and `unpack` overwrite, and give the log.
  std::string convert(const std::string& from, const std::string& to, const Options& options = {},
                      const std::string& format = "hf_export", OutsideLinks links = OutsideLinks::model_files) {
    return log_of([&] {
      Checkpoint source = open(from, links);
      Plugin plugin = plugin_of(format, options);
      cairn::convert(FileSystem::local(), plugins_, source, plugin, 1, {root_ / to, true});
    });
  }

  std::string unpack(const std::string& from, const std::string& to) {
    return log_of([&] {
      Checkpoint source = open(from);
      cairn::unpack(FileSystem::local(), source, {root_ / to, true});
    });
  }

  Comparison diff(const std::string& a, const std::string& b, bool weights_only = false) {
    Checkpoint first = open(a, OutsideLinks::all);
    Checkpoint second = open(b, OutsideLinks::all);
    return compare(first, second, weights_only);
  }

  TemporaryFolder root_;
  PluginPath plugins_;
};

}  // namespace cairn::test
