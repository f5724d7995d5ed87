#pragma once

#include <set>

#include "foreign/contents.h"

namespace cairn {

/// Gathers the tensors and values that Cairn would have saved, and keeps track of what they were taken from.
class Translation {
 public:
  explicit Translation(const Contents& contents) : contents_(contents) {}

  const Contents& contents() const { return contents_; }

  /// Adds a stored tensor under another name. Its dtype and shape are filled in.
  void add_tensor(size_t stored, TensorInfo info);
  /// Adds a scalar of int64.
  void add_count(int64_t count, TensorInfo info);
  /// Gives the node's JSON, and adds each of its tensors as `place` says, given a name that no other of them has. The
  /// JSON calls a tensor by `prefix` and that name.
  std::string add_nested(const Node& node, const std::string& prefix,
                         const std::function<TensorInfo(const std::string& name)>& place);

  /// Says that the node, with all that is in it, is accounted for.
  void take(const Node& node) { taken_.insert(&node); }
  bool is_taken(const Node& node) const;
  bool is_taken(size_t tensor) const { return taken_tensors_.contains(tensor); }
  /// A stored tensor that has been added to this model.
  std::optional<size_t> any_tensor_of(const std::string& model) const;
  /// The largest nodes of which nothing has been taken.
  std::vector<const Node*> left_over() const;

  /// Of the tensors so far.
  std::shared_ptr<const Catalog> catalog() const;
  /// Makes them the reader's tensors.
  void present(Reader& reader) const;

 private:
  void collect_left_over(const Node& node, std::vector<const Node*>& found) const;

  const Contents& contents_;
  std::vector<Catalog::Entry> entries_;
  std::vector<TensorSource> sources_;  ///< one for each entry
  std::set<const Node*> taken_;
  std::set<size_t> taken_tensors_;
};

}  // namespace cairn
