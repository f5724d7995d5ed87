// A checkpoint's folder as a plugin sees it.
#pragma once

#include <deque>
#include <mutex>
#include <set>

#include "plugin/base_table.h"
#include "plugin/boundary.h"
#include "store/folder_reader.h"
#include "store/folder_writer.h"

struct cairn_file {
  cairn::Boundary* boundary;
  cairn::FileWriter* writer;
};

namespace cairn {

inline constexpr std::string_view kManifestName = "cairn.json";
inline constexpr std::string_view kHostFolder = "cairn";

/// Whether the file is the host's rather than the plugin's.
bool is_host_file(const std::string& name);

class SinkTable {
 public:
  SinkTable(FolderWriter& folder, Boundary& boundary);
  SinkTable(const SinkTable&) = delete;
  SinkTable& operator=(const SinkTable&) = delete;

  const cairn_sink* abi() const { return &abi_; }

 private:
  static cairn_status create(void* context, const char* name, uint64_t expected_size, cairn_file** file,
                             cairn_message* message);

  FolderWriter& folder_;
  Boundary& boundary_;
  std::mutex mutex_;
  std::deque<cairn_file> files_;
  cairn_sink abi_;
};

class SourceTable {
 public:
  SourceTable(const FolderReader& folder, Boundary& boundary, BaseWeights* base = nullptr);
  SourceTable(const SourceTable&) = delete;
  SourceTable& operator=(const SourceTable&) = delete;

  const cairn_source* abi() const { return &abi_; }
  static const cairn_base* base_of(const cairn_source* source) {
    return static_cast<SourceTable*>(source->context)->base_.abi();
  }

 private:
  static cairn_status file_size(void* context, const char* name, uint64_t* size, cairn_message* message);
  static cairn_status read(void* context, const char* name, const cairn_range* ranges, uint64_t count,
                           cairn_message* message);
  static cairn_status list(void* context, cairn_status (*visit)(void*, const char*), void* user,
                           cairn_message* message);

  void check_links_once(const std::string& name);

  const FolderReader& folder_;
  Boundary& boundary_;
  std::mutex mutex_;
  std::set<std::string> checked_;
  BaseTable base_;
  cairn_source abi_;
};

}  // namespace cairn
