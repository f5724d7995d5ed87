// An input is a whole file, and is tried again with the length of its header put right.
#include "safetensors/safetensors.h"

#include "fuzz/target.h"
#include "plugins/in_memory.h"
#include "plugins/safetensors_bytes.h"

namespace cairn::fuzz {
namespace {

using plugin::Entry;
using plugin::TensorFile;

TensorFile open(std::string_view bytes) { return TensorFile(std::make_unique<plugin::MemoryDecoder>(bytes)); }

std::string file_of(const std::vector<Entry>& entries) {
  std::string bytes = plugin::encode_header(entries);
  for (const Entry& entry : entries) bytes.append(entry.byte_count(), 'x');
  return bytes;
}

void check(std::string_view bytes) {
  std::vector<Entry> entries;
  const bool accepted = plugin_accepts([&] {
    const TensorFile file = open(bytes);
    for (const auto& [key, tensor] : file.tensors()) {
      entries.push_back({key, tensor.dtype, tensor.shape});
      require(tensor.offset <= bytes.size() && entries.back().byte_count() <= bytes.size() - tensor.offset,
              "each tensor lies within the file");
    }
  });
  if (!accepted) return;
  const std::string again = file_of(entries);
  const TensorFile file = open(again);
  for (const Entry& entry : entries) file.at(entry.key, entry.dtype, entry.shape);
}

/// Takes the header to end at the last brace.
std::string resealed(std::string_view bytes) {
  bytes.remove_prefix(std::min(bytes.size(), sizeof(uint64_t)));
  const size_t end = bytes.rfind('}') + 1;
  return test::safetensors_bytes(std::string(bytes.substr(0, end)), std::string(bytes.substr(end)));
}

/// A page of padding would take most of the mutations.
std::string unpadded(std::string bytes) {
  std::erase(bytes, ' ');
  return resealed(bytes);
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> files{
      unpadded(file_of({{"w", kFloat32, {2, 3}, {{"tied:v", "w"}}}, {"é\n", kBfloat16, {}}, {"none", kFloat16, {0}}})),
      "version https://git-lfs"};
  for (const NamedDtype& known : kDtypes) files.push_back(unpadded(file_of({{"w", known.dtype, {1}}})));
  return files;
}

void run(std::string_view input) {
  check(input);
  if (const std::string repaired = resealed(input); repaired != input) check(repaired);
}

}  // namespace cairn::fuzz
