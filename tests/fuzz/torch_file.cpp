// An input is a whole file of torch.save or torch::save. Changes get furthest in the seeds that have no CRCs.
#include "fuzz/target.h"
#include "fuzz/torch_samples.h"

namespace cairn::fuzz {

std::vector<std::string> seeds() {
  std::vector<std::string> files{archive_with(saved_pickles().front(), true, "big")};
  for (const std::string& pickle : saved_pickles()) files.push_back(archive_with(pickle, false));
  for (const std::string& file : files) require(read_torch_folder({{"a.pt", file}}, "a.pt"), "a seed is sound");
  return files;
}

void run(std::string_view input) { read_torch_folder({{"a.pt", std::string(input)}}, "a.pt"); }

}  // namespace cairn::fuzz
