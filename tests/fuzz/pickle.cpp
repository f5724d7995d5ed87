// An input is a pickle. It is tried inside a sound archive, and as the metadata of a distributed checkpoint.
#include "fuzz/target.h"
#include "fuzz/torch_samples.h"

namespace cairn::fuzz {
namespace {

bool read_as_saved(const std::string& pickle) {
  return read_torch_folder({{"a.pt", archive_with(pickle, true)}}, "a.pt");
}

bool read_as_metadata(const std::string& pickle) {
  static const std::string shard = dcp_shard();
  return read_torch_folder({{".metadata", pickle}, {"0.distcp", shard}}, nullptr);
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> pickles = saved_pickles();
  for (const std::string& pickle : pickles) require(read_as_saved(pickle), "a seed is sound");
  require(read_as_metadata(pickles.emplace_back(dcp_metadata())), "a seed is sound");
  return pickles;
}

void run(std::string_view input) {
  read_as_saved(std::string(input));
  read_as_metadata(std::string(input));
}

}  // namespace cairn::fuzz
