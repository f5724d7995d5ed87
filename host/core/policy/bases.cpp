#include "policy/bases.h"

namespace cairn {
namespace {

/// To tell a base by the hash of its weights would take reading them, so that kind is told by where it lies.
std::vector<std::string> keys_of_base(const Listed& delta) {
  if (!delta.summary || !delta.summary->base) return {};
  const BaseReference& base = *delta.summary->base;
  if (!base.hash.starts_with(kWeightsHashPrefix)) return {base.hash};
  return {base.place_beside(delta.real_path), base.path};
}

}  // namespace

void Bases::add_base_of(const Listed& delta) {
  for (const std::string& key : keys_of_base(delta)) needs_.emplace(key, delta.path);
}

void Bases::remove_base_of(const Listed& delta) {
  for (const std::string& key : keys_of_base(delta)) needs_.erase({key, delta.path});
}

void Bases::add(const Path& real_path) { needs_.emplace(real_path, ""); }

bool Bases::contains(const Listed& checkpoint) const {
  const auto has = [&](const std::string& key) {
    const auto first = needs_.lower_bound({key, ""});
    return first != needs_.end() && first->first == key;
  };
  return has(checkpoint.real_path) || (checkpoint.summary && has(checkpoint.summary->content));
}

bool is_base_of(const Listed& checkpoint, const Listed& delta) {
  Bases bases;
  bases.add_base_of(delta);
  return bases.contains(checkpoint);
}

}  // namespace cairn
