// What one call of torch.save, torch::save or torch.jit.save wrote.
#pragma once

#include <string>

#include "cairn/plugin/files.hpp"
#include "torch_files/torch_types.h"
#include "torch_files/value.h"
#include "torch_files/zip_archive.h"

namespace cairn::plugin::torch_files {

enum class FileFormat : uint8_t { zip, before_zip, lfs_pointer, unknown };

/// Goes by the first bytes of a file that must be there.
FileFormat format_of(const Source& source, const std::string& file);

/// Explains a file that is not a ZIP archive. No tensor's data is read.
Value& read_saved_file(const Source& source, const std::string& file, Values& values);
Value& read_archive(const Source& source, const Stretch& stretch, Values& values);

/// Unpickles with all the classes that this plugin knows. Throws Malformed.
Value& read_pickle(std::string pickle, const Storages& storages, Values& values);

/// Throws CAIRN_DAMAGED.
[[noreturn]] void report_malformed(const std::string& path, const Malformed& problem);

}  // namespace cairn::plugin::torch_files
