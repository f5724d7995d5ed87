#include "hf_export/unpack.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cairn/model_files.hpp"
#include "compression/compression.h"
#include "hf_export/config_json.h"
#include "hf_export/find_weights.h"
#include "model_folder/weight_map.h"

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

/// The models whose files may need more than copying: all if the user has chosen, else those whose config names them.
std::vector<FoundWeights> weights_to_rename(const Source& source, bool is_chosen) {
  if (is_chosen) return find_weights(source, std::nullopt);
  std::vector<FoundWeights> found;
  for (const auto& [model, folder] : find_folders(source)) {
    if (const auto named = named_weights(source, folder)) found.push_back({model, folder, *named, {}, true});
  }
  return found;
}

/// Leaves out the weights that a loader would take in place of those that the user chose. If that does not settle it,
/// the folder says which they are.
void keep_only_chosen_weights(Origins& origins, const Source& source, const Sink& sink, const FoundWeights& chosen) {
  std::set<std::string> own{chosen.file};
  if (is_weights_index(chosen.file)) {
    for (const auto& [key, shard] : read_weight_map(source, chosen.file)) own.insert(shard);
  }
  // Of an index that was named alone, the host lists no shards.
  for (const std::string& file : own) {
    if (source.find(file)) origins.try_emplace(file, file);
  }
  std::vector<std::string> kept;
  std::erase_if(origins, [&](const auto& origin) {
    if (!origin.first.starts_with(chosen.folder)) return false;
    const std::string name = origin.first.substr(chosen.folder.size());
    const std::optional<UsualName> usual = parse_usual_name(name);
    const bool is_rival = usual && (usual->stem == chosen.name.stem() || usual->stem == "model");
    if ((is_rival && !own.contains(origin.first)) || name == kWeightsNameAttachment) return true;
    kept.push_back(name);
    return false;
  });
  if (!is_obvious_choice(chosen.file.substr(chosen.folder.size()), kept)) {
    sink.write(chosen.folder + kWeightsNameAttachment, chosen.name.encode());
  }
}

}  // namespace

void unpack_folder(Host host, const Source& source, const Sink& sink) {
  Origins origins;
  // After `zstd -d` in place, a folder has both forms of a file, and the plain one is listed first.
  for (const std::string& stored : source.list()) origins.try_emplace(plain_name(stored).value_or(stored), stored);
  const bool is_chosen = !source.file().empty() || !source.part().empty();
  for (const FoundWeights& weights : weights_to_rename(source, is_chosen)) {
    const std::string& folder = weights.folder;
    if (weights.is_named_by_config) {
      rename_to_default_weights(origins, folder, weights.file);
    } else if (is_chosen) {
      keep_only_chosen_weights(origins, source, sink, weights);
    }
    if (!named_weights(source, folder)) continue;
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
