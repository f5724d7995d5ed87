// The ZIP archives that PyTorch writes: one folder, with "data.pkl" and entries that are not compressed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "cairn/plugin/files.hpp"
#include "torch_files/stored_tensor.h"
#include "torch_files/stretch.h"

namespace cairn::plugin::torch_files {

inline constexpr const char* kPickleEntry = "data.pkl";

/// Names of entries leave out the archive's folder. One thread at a time may use it and its storages' `locate`.
class ZipArchive {
 public:
  /// Reads the directory. Throws CAIRN_DAMAGED if there is none, and CAIRN_INVALID for a ZIP that is not PyTorch's.
  ZipArchive(const Source& source, Stretch stretch);

  bool has(const std::string& name) const { return entries_.contains(name); }
  /// A whole entry, verified.
  std::string contents(const std::string& name, uint64_t limit);
  /// Gives the same one each time. It may outlive the archive.
  std::shared_ptr<Storage> storage(const std::string& name);

 private:
  class Directory;
  struct Entry {
    uint64_t index;
    uint64_t size;
    uint32_t crc;
    bool is_plain;
    std::shared_ptr<Storage> storage;
  };

  std::string file_;
  std::string path_;
  std::shared_ptr<Directory> directory_;
  std::map<std::string, Entry> entries_;
};

/// Throws CAIRN_DAMAGED, for a storage that does not match its CRC.
[[noreturn]] void report_wrong_crc(const Source& source, const Storage& storage);

}  // namespace cairn::plugin::torch_files
