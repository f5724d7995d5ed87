#pragma once

#include "manifest/manifest.h"

namespace cairn {

/// What one rank tells rank 0 once its files are durable.
struct Report {
  std::vector<FileRecord> files;
  std::string result;  ///< the plugin's
  Values values;
  bool finite = true;
};

std::string encode_report(const Report& report);
Report decode_report(std::string_view text);

}  // namespace cairn
