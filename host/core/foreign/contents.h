// This folder makes sense of another program's checkpoint. A plugin gives all that one holds as a nested value, whose
// encoding is in docs/formats.md. Here that value is searched for optimizers, counters and other state, and turned into
// the tensors and values that Cairn itself would have saved.
#pragma once

#include <functional>

#include "base/json.h"
#include "plugin/reader.h"

namespace cairn {

/// The manifest's value that holds the contents, in a conversion of such a checkpoint.
inline constexpr const char* kContentsValue = "cairn/foreign_contents";

/// One value within the contents.
struct Node {
  enum class Type : uint8_t { none, plain, tensor, list, dict, opaque, other };

  Type type = Type::none;
  std::string key;   ///< in its dict, or its position in its list
  std::string path;  ///< for messages: "optimizer.state.0"
  Value plain;       ///< of an opaque value, its class
  size_t tensor = 0;
  std::vector<Node> children;
  const Json* json = nullptr;

  bool is_container() const { return type == Type::dict || type == Type::list; }
  /// Its path, or a word for the root, which has none.
  std::string title() const { return path.empty() ? "value" : path; }
  /// Null if it has no such child.
  const Node* find(std::string_view child) const;
  /// It or the first node below it for which `test` holds. Null if there is none.
  const Node* search(const std::function<bool(const Node&)>& test) const;
  /// Visits it and every node below it.
  void for_each(const std::function<void(const Node&)>& visit) const;
  /// Null unless it is a plain value of that type.
  template <typename T>
  const T* get() const {
    return type == Type::plain ? std::get_if<T>(&plain) : nullptr;
  }
};

/// Whether it is an object that the plugin could not read, or a set or the like with one in it.
inline bool is_unread(const Node& node) { return node.type == Node::Type::opaque; }

class Contents {
 public:
  /// Throws Kind::damaged unless `text` is a nested value whose tensors are the reader's.
  Contents(Reader& reader, std::string_view text);

  /// The dict that has the weights, the optimizer and the like, even if it is wrapped in one with a single key.
  const Node& top() const { return *top_; }
  /// As it was when this was made.
  const Catalog& catalog() const { return *catalog_; }

  /// The node's JSON, with each tensor under the name that `rename` gives it.
  std::string encode(const Node& node, const std::function<std::string(size_t tensor)>& rename) const;
  /// What each is as a number, if it is one or a tensor of one. Call this before Reader::present_as().
  std::vector<std::optional<double>> read_numbers(const std::vector<const Node*>& nodes) const;

 private:
  void fill(Node& node, const Json& json) const;
  void add_child(Node& parent, std::string key, const Json& json) const;
  size_t tensor_of(const Json& json, const std::string& tag) const;
  std::string encode(const Json& json, const std::function<std::string(size_t)>& rename) const;

  Reader& reader_;
  std::shared_ptr<const Catalog> catalog_;
  std::shared_ptr<const Json> json_;
  std::unique_ptr<Node> root_ = std::make_unique<Node>();
  const Node* top_ = root_.get();
};

}  // namespace cairn
