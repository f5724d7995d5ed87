// Just enough of a host to drive a plugin through the C ABI, with every rank in one process.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cairn/plugin/saving.hpp"
#include "fake_host/folder.h"
#include "fake_host/state.h"

namespace cairn::test {

/// Its parallel_for uses real threads.
const cairn_host& fake_host();
/// What has been logged since the last call.
std::string take_log();

/// "STATUS: message" for the plugin::Error that `body` throws, as in "damaged: ...". Empty if it throws none.
std::string failure_of(const std::function<void()>& body);

const cairn_plugin& load_plugin(const std::string& library);

using Texts = std::map<std::string, std::string>;

/// A plugin's instance. Its functions throw plugin::Error when the plugin fails.
class Instance {
 public:
  /// Sizes are given in bytes.
  explicit Instance(const cairn_plugin& table, const Texts& options = {});
  Instance(const Instance&) = delete;
  ~Instance() { table_.destroy(instance_); }

  std::vector<plugin::Item> plan(State& state, uint32_t rank) const;
  /// On every rank, and then finalizes. Attachments go by MODEL/NAME.
  Folder save(State& state, const Texts& attachments = {}, Folder folder = {}) const;
  bool probe(Folder& folder) const;
  Folder unpack(Folder& folder) const;

 private:
  friend class Opened;

  const cairn_plugin& table_;
  void* instance_ = nullptr;
};

/// A plugin's reader.
class Opened {
 public:
  /// With no state, the folder has no manifest.
  Opened(const Instance& instance, Folder& folder, State* state = nullptr);
  Opened(const Opened&) = delete;
  ~Opened() { table_.close(reader_); }

  std::vector<FakeTensor> tensors;
  Texts attachments;  ///< from MODEL/NAME to the file

  using Wanted = std::pair<uint64_t, Slice>;
  /// In one call to the plugin.
  std::vector<std::string> read(const std::vector<Wanted>& wanted) const;
  std::string read_whole(uint64_t tensor) const;

 private:
  const cairn_plugin& table_;
  cairn_source source_;
  void* reader_ = nullptr;
};

}  // namespace cairn::test
