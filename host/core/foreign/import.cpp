#include "foreign/import.h"

#include "base/log.h"
#include "base/text.h"
#include "foreign/match_optimizers.h"
#include "foreign/models.h"
#include "foreign/objects.h"

namespace cairn {
namespace {

/// What torch.get_rng_state() gave, under a key such as "rng_state". Null unless there is just one.
const Node* find_random_state(const Translation& translation) {
  constexpr int64_t kStateSize = 5056;
  std::vector<const Node*> found;
  translation.contents().top().for_each([&](const Node& node) {
    if (node.type != Node::Type::tensor || translation.is_taken(node)) return;
    const TensorInfo& info = translation.contents().catalog()[node.tensor];
    const std::string path = lowercase(node.path);
    const auto has = [&](const char* word) { return path.find(word) != std::string::npos; };
    // A generator of the program's own has a state of the same size.
    const bool is_default = (has("rng") || has("random")) && !has("gen") && !has("data") && !has("sampler");
    if (is_default && info.dtype == Dtype{CAIRN_UINT, 8} && info.shape == Shape{kStateSize}) found.push_back(&node);
  });
  return found.size() == 1 ? found[0] : nullptr;
}

std::string read_bytes(Reader& reader, size_t tensor) {
  const TensorInfo& info = (*reader.catalog())[tensor];
  std::string bytes(info.bytes(), '\0');
  reader.read({{tensor, Slice::whole(info.shape), reinterpret_cast<std::byte*>(bytes.data())}});
  return bytes;
}

}  // namespace

Imported import_checkpoint(Reader& reader, std::string_view text, const Expected& expected, int rank) {
  const Contents contents(reader, text);
  Translation translation(contents);
  Imported imported;

  add_models(translation, expected);
  const std::shared_ptr<const Catalog> weights = translation.catalog();
  const std::vector<StoredOptimizer> stored = find_optimizers(contents.top());
  const Lookup lookup(*weights, {});
  std::vector<const StoredOptimizer*> restored;
  for (const OptimizerMatch& match :
       match_optimizers(expected.optimizers, stored, contents, lookup, imported.problems)) {
    add_optimizer(translation, imported.values, *match.stored, match.weights, *match.tracked);
    restored.push_back(match.stored);
    imported.sources.push_back(match.tracked->title() + " from " + match.stored->title());
    if (const std::vector<std::string> names = parameters_not_stored(match, lookup); !names.empty()) {
      imported.warnings.push_back(fmt::format("{} did not train these parameters, so they start with no state: {}",
                                              match.stored->title(), join_some(names)));
    }
  }
  add_objects(translation, expected, imported.rank_values, imported.problems);
  imported.counters = find_counters(translation, restored);

  if (const Node* random = find_random_state(translation)) {
    // With the same state, the other ranks would draw the same numbers as the first.
    if (rank == 0) imported.rank_values["cairn/random/cpu"] = read_bytes(reader, random->tensor);
    imported.has_random_state = true;
    translation.take(*random);
  }
  for (const Node* node : translation.left_over()) imported.left_over.push_back(node->path);
  translation.present(reader);
  return imported;
}

void log_import(const Path& path, const Imported& imported) {
  std::vector<std::string> sources = imported.counters.sources;
  sources.insert(sources.end(), imported.sources.begin(), imported.sources.end());
  if (!sources.empty()) log::info("{} is another program's checkpoint: took {}", path.string(), join(sources));
  if (!imported.counters.doubt.empty()) log::warning("{}: {}", path.string(), imported.counters.doubt);
  for (const std::string& warning : imported.warnings) log::warning("{}: {}", path.string(), warning);
  if (!imported.left_over.empty()) {
    log::warning("these parts of {} are not restored, since nothing that is tracked takes them: {}", path.string(),
                 join_some(imported.left_over, kMostKeysNamed));
  }
  log::info("{} is not restored, so each starts a stream of its own, from run.seed and the step",
            imported.has_random_state ? "the state of each random generator but the first rank's for the CPU"
                                      : "the random generators' state");
}

}  // namespace cairn
