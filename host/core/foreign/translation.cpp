#include "foreign/translation.h"

#include <algorithm>

namespace cairn {

void Translation::add_tensor(size_t stored, TensorInfo info) {
  const size_t untied = contents_.catalog().untied(stored);
  info.dtype = contents_.catalog()[untied].dtype;
  info.shape = contents_.catalog()[untied].shape;
  entries_.push_back({std::move(info), {Catalog::Holding{}}});
  sources_.push_back({untied});
  taken_tensors_.insert(stored);
}

void Translation::add_count(int64_t count, TensorInfo info) {
  info.dtype = {CAIRN_INT, 64};
  entries_.push_back({std::move(info), {Catalog::Holding{}}});
  sources_.push_back({.number = count});
}

std::string Translation::add_nested(const Node& node, const std::string& prefix,
                                    const std::function<TensorInfo(const std::string&)>& place) {
  // Python names a tensor by its path within the value, and finds the present one's device and sharding by that.
  std::map<size_t, std::string> paths;
  const std::function<void(const Node&, const std::string&)> walk = [&](const Node& one, const std::string& path) {
    if (one.type == Node::Type::tensor) paths.emplace(one.tensor, path);
    for (const Node& child : one.children) walk(child, (path.empty() ? "" : path + ".") + child.key.substr(0, 200));
  };
  walk(node, "");
  std::set<std::string> names;
  take(node);
  return contents_.encode(node, [&](size_t tensor) {
    std::string name = paths[tensor].empty() ? "value" : paths[tensor];
    std::ranges::replace(name, ':', '_');
    if (names.contains(name)) name += "#" + std::to_string(names.size());
    names.insert(name);
    add_tensor(tensor, place(prefix + name));
    return prefix + name;
  });
}

bool Translation::is_taken(const Node& node) const {
  return taken_.contains(&node) || (node.type == Node::Type::tensor && is_taken(node.tensor));
}

std::optional<size_t> Translation::any_tensor_of(const std::string& model) const {
  const auto found = std::ranges::find(entries_, model, &TensorInfo::model);
  return found != entries_.end() ? sources_[found - entries_.begin()].tensor : std::nullopt;
}

std::vector<const Node*> Translation::left_over() const {
  std::vector<const Node*> found;
  if (is_taken(contents_.top())) return found;
  for (const Node& child : contents_.top().children) collect_left_over(child, found);
  return found;
}

void Translation::collect_left_over(const Node& node, std::vector<const Node*>& found) const {
  if (is_taken(node) || node.type == Node::Type::none || (node.is_container() && node.children.empty())) return;
  if (node.search([&](const Node& one) { return is_taken(one); }) == nullptr) return found.push_back(&node);
  for (const Node& child : node.children) collect_left_over(child, found);
}

std::shared_ptr<const Catalog> Translation::catalog() const {
  return std::make_shared<Catalog>(Mesh{}, std::vector<RankList>{{0}}, entries_);
}

void Translation::present(Reader& reader) const {
  const std::shared_ptr<const Catalog> sorted = catalog();
  std::vector<TensorSource> sources(entries_.size());
  for (size_t index = 0; index < entries_.size(); ++index)
    sources[sorted->find(entries_[index].model, entries_[index].key()).value()] = sources_[index];
  reader.present_as(sorted, std::move(sources));
}

}  // namespace cairn
