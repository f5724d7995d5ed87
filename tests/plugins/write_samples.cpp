// Saves one state with each plugin into FOLDER/PLUGIN, and each tensor's true bytes into FOLDER/truth.

#include <iostream>

#include "cairn/small_floats.hpp"
#include "plugin_api/round_trip.h"

namespace cairn::test {
namespace {

void write_samples(const Path& folder) {
  // Split into columns, and each box again into flat ranges.
  const Rule hybrid{.split = 1, .flat = Placement::Flat{}};
  std::vector<Placed> tensors{{{.name = "hybrid", .shape = {5, 6}}, hybrid},
                              {{.name = "tied", .shape = {5, 6}, .tied_to = "hybrid"}, hybrid},
                              {{.name = "scalar \"\u00e9\"", .shape = {}}},
                              {{.name = "large", .shape = {700, 500}}, kSharded}};
  for (const auto& [dtype, name] : kDtypes) {
    if (is_later_dtype(dtype)) continue;  // the documented reader stops at format 3
    tensors.push_back({{.name = std::string(name), .role = Role::buffer, .dtype = dtype, .shape = {3}}});
  }
  const State state = state_of({.tensor = 2, .sharding = 2}, tensors);

  for (const Placed& tensor : tensors) {
    write_file(folder / "truth" / tensor.info.name, true_bytes(state, tensor.info.name));
  }
  for (const char* plugin : {"ddp_full", "zero_sharded", "hf_export"}) {
    const Saved saved(plugin_of(plugin), state);
    write_file(saved / "cairn.json", encode_manifest(saved.manifest));
    std::filesystem::copy(saved.path(), folder / plugin, std::filesystem::copy_options::recursive);
  }
}

}  // namespace
}  // namespace cairn::test

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: cairn_write_samples FOLDER");
  cairn::test::write_samples(argv[1]);
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
