// Saves one state with each plugin into FOLDER/PLUGIN, and each tensor's true bytes into FOLDER/truth.

#include <iostream>

#include "shipped.h"
#include "support/files.h"

namespace cairn::test {
namespace {

void write_samples(const std::filesystem::path& folder) {
  // Split into columns, and the second box again into flat ranges.
  const std::vector<FakePart> hybrid{
      {{{0, 0}, {5, 2}, 0, 10}, {0}}, {{{0, 2}, {5, 4}, 0, 7}, {1}}, {{{0, 2}, {5, 4}, 7, 20}, {2}}};
  std::vector<FakeTensor> tensors{{.key = "hybrid", .shape = {5, 6}, .parts = hybrid},
                                  {.key = "tied", .shape = {5, 6}, .tied_to = 0},
                                  {.key = "scalar \"\u00e9\"", .shape = {}},
                                  {.key = "large", .shape = {700, 500}, .parts = flat_parts({700, 500}, 3)}};
  for (const auto& [dtype, name] : kDtypes) {
    tensors.push_back({.key = std::string(name), .shape = {3}, .dtype = dtype, .role = CAIRN_ROLE_BUFFER});
  }
  State state(3, tensors);

  for (uint64_t i = 0; i < tensors.size(); ++i) {
    const FakeTensor& tensor = tensors[i];
    const uint64_t owner = tensor.tied_to == CAIRN_NO_TENSOR ? i : tensor.tied_to;
    // PyTorch turns any other byte into 1 when it copies a bool, so only the dtype of that one is compared.
    if (tensor.key == "bool") continue;
    write_file(folder / "truth" / tensor.key, state.bytes(owner, Slice::whole(tensor.shape), tensor.dtype));
  }
  for (const char* plugin : {"ddp_full", "zero_sharded", "hf_export"}) {
    const Folder saved = shipped(plugin).save(state);
    for (const auto& [name, contents] : saved.files) write_file(folder / plugin / name, contents);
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
