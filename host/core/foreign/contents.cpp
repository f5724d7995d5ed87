#include "foreign/contents.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text.h"
#include "state/cast.h"

namespace cairn {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

/// The member that says what an object is. It was written first, but a parsed object's members are sorted.
std::string tag_of(const Json& object) {
  for (const auto& member : object.items()) {
    const bool is_detail = is_among(member.key(), {"class", "device", "distributed", "dtype", "factory", "maxlen",
                                                   "model", "order", "parameter", "shape"});
    if (!is_detail || object.size() == 1) return member.key();
  }
  fail(Kind::damaged, "a value does not say what it is");
}

const Json* first_opaque_class(const Json& json) {
  if (!json.is_structured()) return nullptr;
  if (json.contains("opaque")) return &json["opaque"];
  for (const Json& item : json) {
    if (const Json* found = first_opaque_class(item)) return found;
  }
  return nullptr;
}

std::optional<Value> plain_value(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_number_float()) return json.get<double>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) return std::nullopt;
  if (json.is_number()) return json.get<int64_t>();
  if (json.is_object() && json.contains("float")) return std::stod(json["float"].get<std::string>());
  return std::nullopt;
}

}  // namespace

const Node* Node::find(std::string_view child) const {
  const auto found = std::ranges::find(children, child, &Node::key);
  return found != children.end() ? &*found : nullptr;
}

const Node* Node::search(const std::function<bool(const Node&)>& test) const {
  if (test(*this)) return this;
  for (const Node& child : children) {
    if (const Node* found = child.search(test)) return found;
  }
  return nullptr;
}

void Node::for_each(const std::function<void(const Node&)>& visit) const {
  visit(*this);
  for (const Node& child : children) child.for_each(visit);
}

Contents::Contents(Reader& reader, std::string_view text) : reader_(reader), catalog_(reader.catalog()) {
  decode_file("the list of what the checkpoint holds", [&] {
    json_ = std::make_shared<Json>(parse_json(text));
    fill(*root_, *json_);
  });
  while (top_->children.size() == 1 && top_->children[0].type == Node::Type::dict) top_ = top_->children.data();
}

void Contents::fill(Node& node, const Json& json) const {
  node.json = &json;
  if (json.is_null()) return;
  if (std::optional<Value> plain = plain_value(json)) {
    node.type = Node::Type::plain;
    node.plain = std::move(*plain);
    return;
  }
  const std::string tag = json.is_object() ? tag_of(json) : "";
  if (json.is_array() || tag == "tuple") {
    node.type = Node::Type::list;
    for (const Json& item : json.is_array() ? json : json[tag])
      add_child(node, std::to_string(node.children.size()), item);
  } else if (is_among(tag, {"dict", "ordered_dict", "defaultdict", "counter"})) {
    node.type = Node::Type::dict;
    for (const Json& pair : json[tag])
      add_child(node, pair.at(0).is_string() ? pair[0].get<std::string>() : pair[0].dump(), pair.at(1));
  } else if (tag == "tensor") {
    node.type = Node::Type::tensor;
    node.tensor = tensor_of(json, tag);
  } else if (const Json* kind = first_opaque_class(json)) {
    node.type = Node::Type::opaque;
    node.plain = kind->get<std::string>();
  } else {
    node.type = Node::Type::other;
    node.plain = tag.empty() ? "int" : tag;
  }
}

void Contents::add_child(Node& parent, std::string key, const Json& json) const {
  // Every node has a copy of its parent's path, so a long key would be repeated without bound.
  constexpr size_t kLongestPath = 200;
  Node& child = parent.children.emplace_back();
  child.path = (parent.path + (parent.path.empty() ? "" : ".") + printable(key.substr(0, kLongestPath)));
  child.path.resize(std::min(child.path.size(), kLongestPath));
  child.key = std::move(key);
  fill(child, json);
}

size_t Contents::tensor_of(const Json& json, const std::string& tag) const {
  const auto name = json.at(tag).get<std::string>();
  const std::optional<size_t> found = catalog_->find(json.at("model").get<std::string>(), name);
  if (!found) fail(Kind::damaged, "it lists a tensor {}, which is not there", printable(name));
  return catalog_->untied(*found);
}

std::string Contents::encode(const Node& node, const std::function<std::string(size_t)>& rename) const {
  return encode(*node.json, rename);
}

std::string Contents::encode(const Json& json, const std::function<std::string(size_t)>& rename) const {
  std::vector<std::string> parts;
  if (json.is_array()) {
    for (const Json& item : json) parts.push_back(encode(item, rename));
    return "[" + join(parts, ",") + "]";
  }
  if (!json.is_object()) return json.dump();
  const std::string tag = tag_of(json);
  if (tag == "tensor") return R"({"tensor":)" + Json(rename(tensor_of(json, tag))).dump() + R"(,"device":"cpu"})";
  for (const auto& member : json.items()) {
    const bool is_tag = member.key() == tag;
    const std::string text =
        is_tag && tag == "ndarray" ? Json(rename(tensor_of(json, tag))).dump() : encode(member.value(), rename);
    parts.insert(is_tag ? parts.begin() : parts.end(), Json(member.key()).dump() + ":" + text);
  }
  return "{" + join(parts, ",") + "}";
}

std::vector<std::optional<double>> Contents::read_numbers(const std::vector<const Node*>& nodes) const {
  const auto is_scalar = [&](const Node& node) {
    return node.type == Node::Type::tensor && element_count((*catalog_)[node.tensor].shape) == 1;
  };
  std::vector<uint64_t> room(nodes.size());  // for an element of any dtype
  const auto element = [&](size_t index) { return reinterpret_cast<std::byte*>(&room[index]); };
  std::vector<Request> requests;
  for (size_t index = 0; index < nodes.size(); ++index) {
    const size_t tensor = nodes[index]->tensor;
    if (is_scalar(*nodes[index])) requests.push_back({tensor, Slice::whole((*catalog_)[tensor].shape), element(index)});
  }
  reader_.read(std::move(requests));

  std::vector<std::optional<double>> numbers(nodes.size());
  for (size_t index = 0; index < nodes.size(); ++index) {
    const Node& node = *nodes[index];
    if (const auto* integer = node.get<int64_t>()) numbers[index] = static_cast<double>(*integer);
    if (const auto* number = node.get<double>()) numbers[index] = *number;
    if (is_scalar(node)) numbers[index] = element_value(element(index), (*catalog_)[node.tensor].dtype);
  }
  return numbers;
}

}  // namespace cairn
