#include "checkpoint/foreign_contents.h"

namespace cairn {

std::string_view foreign_contents_of(const Checkpoint& checkpoint) {
  const std::optional<Manifest>& manifest = checkpoint.manifest();
  if (!manifest) return checkpoint.reader().foreign_contents();
  const auto kept = manifest->values.find(kContentsValue);
  const auto* text = kept != manifest->values.end() ? std::get_if<std::string>(&kept->second) : nullptr;
  return text != nullptr ? *text : std::string_view();
}

std::vector<const Node*> unread_in(const Node& top) {
  std::vector<const Node*> unread;
  top.for_each([&](const Node& node) {
    if (is_unread(node)) unread.push_back(&node);
  });
  return unread;
}

std::vector<size_t> tensors_in(const Node& top) {
  std::vector<size_t> tensors;
  top.for_each([&](const Node& node) {
    if (node.type == Node::Type::tensor) tensors.push_back(node.tensor);
  });
  return tensors;
}

}  // namespace cairn
