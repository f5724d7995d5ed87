#include "hf_export/unpack.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "cairn/model_files.hpp"
#include "compression/compression.h"
#include "hf_export/config_json.h"
#include "hf_export/reader.h"

namespace cairn::plugin::hf_export {
namespace {

/// From the name of each file to write, to the stored file that it is made from.
using Origins = std::map<std::string, std::string>;

void copy(Host host, const Decoder& from, File to) {
  const uint64_t step = (uint64_t{8} << 20) * host.threads();
  std::string buffer(std::min(step, from.size()), '\0');
  // An empty file is read once too, or the host would name it as left out.
  for (uint64_t offset = 0; offset == 0 || offset < from.size(); offset += step) {
    const Range range{offset, std::min(step, from.size() - offset), buffer.data()};
    from.read({&range, 1});
    to.append({buffer.data(), range.count});
  }
  to.close();
}

/// Puts the weights that a config names in place of any that have the usual names.
void rename_to_default_weights(Origins& origins, const std::string& folder, const std::string& named) {
  Origins::node_type weights = origins.extract(named);
  if (weights.empty()) return;
  origins.erase(folder + kSingleFile);
  origins.erase(folder + kIndexFile);
  weights.key() = folder + (is_weights_index(named) ? kIndexFile : kSingleFile);
  origins.insert(std::move(weights));
}

}  // namespace

void unpack_folder(Host host, const Source& source, const Sink& sink) {
  Origins origins;
  // After `zstd -d` in place, a folder has both forms of a file, and the plain one is listed first.
  for (const std::string& stored : source.list()) origins.try_emplace(plain_name(stored).value_or(stored), stored);
  for (const auto& [model, folder] : find_folders(source)) {
    const std::optional<std::string> named = named_weights(source, folder);
    if (!named) continue;
    rename_to_default_weights(origins, folder, *named);
    origins.erase(folder + kConfigFile);
    sink.write(folder + kConfigFile, config_without_named_weights(source, folder));
  }
  for (const auto& [name, stored] : origins) {
    if (is_compressed_safetensors(stored)) {
      // Checking the header first keeps a bad file from filling the disk.
      const TensorFile checked(open_tensor_file(host, source, plain_name(stored).value_or(stored)));
      copy(host, checked.decoder(), sink.create(name, checked.decoder().size()));
    } else {
      const std::unique_ptr<Decoder> from = plain_decoder(source, stored);
      copy(host, *from, sink.create(name, from->size()));
    }
  }
}

}  // namespace cairn::plugin::hf_export
