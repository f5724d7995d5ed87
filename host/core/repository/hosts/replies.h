// What the hosts answer to an order. Their replies are merged on the way to rank 0, and the merged one grows only where
// they differ.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "group/group.h"
#include "policy/placement.h"
#include "repository/repository.h"

namespace cairn {

/// Names and sizes.
using FileSizes = std::vector<std::pair<std::string, uint64_t>>;

FileSizes sizes_of(const std::vector<FileRecord>& files);
/// Where those of `some` that are in `sorted` lie there.
std::vector<size_t> indexes_in(const FileSizes& sorted, const FileSizes& some);
/// Added up over the hosts, it changes whenever any of them gains or loses a file.
uint64_t fingerprint_of(int host, const FileSizes& files);

/// What some hosts have of a checkpoint.
struct Part {
  std::string stream;
  std::string name;
  std::string commit;  ///< empty if their manifests are damaged
  std::string damage;
  uint64_t fingerprint = 0;
  int first_host = 0;
  int hosts = 1;
};

/// A file that has fewer copies than it should.
struct ScarceFile {
  size_t index = 0;  ///< in the manifest
  Holders holders;
  Holders receivers;  ///< the hosts that are to get it, in an order
};
void to_json(nlohmann::json& json, const ScarceFile& file);
void from_json(const nlohmann::json& json, ScarceFile& file);

struct Reply {
  std::vector<Part> parts;
  std::set<std::string> names;  ///< all that are taken, as STREAM/NAME
  bool has_prepared_drafts = false;
  bool has_failed = false;  ///< and `on_error` lets the job go on
  bool has_it = false;      ///< the checkpoint that the order is about
  Condition condition;
  std::string text;     ///< the first host's that has any
  uint64_t copies = 0;  ///< of all files
  std::vector<ScarceFile> scarce;
  std::vector<std::pair<uint64_t, int>> loads;  ///< weights and their hosts, lightest first
};

/// On rank 0, one reply that stands for every rank's. It keeps only the `most_loads` lightest. Collective.
Reply merge_replies(Group& group, const Reply& mine, size_t most_loads);

}  // namespace cairn
