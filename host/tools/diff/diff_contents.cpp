#include "diff/diff_contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.h"
#include "checkpoint/foreign_contents.h"
#include "foreign/summary.h"

namespace cairn {
namespace {

bool has_values(const Node& node) {
  return node.search([](const Node& one) { return !one.is_container() && one.type != Node::Type::tensor; }) != nullptr;
}

std::string shown(const Node& node) {
  constexpr size_t kLongest = 40;
  if (node.is_container()) return node.type == Node::Type::dict ? "a dict" : "a list";
  if (node.type == Node::Type::tensor) return "a tensor";
  if (node.type == Node::Type::none) return "None";
  const std::string text = node.json->dump();
  return printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

class ValueComparer {
 public:
  ValueComparer(Comparison& comparison, std::set<std::string> passed_over)
      : comparison_(comparison), passed_over_(std::move(passed_over)) {}

  void compare(const Node& a, const Node& b) {
    if (passed_over_.contains(a.path) || is_unread(a) || is_unread(b)) return;
    if (a.is_container() && a.type == b.type) return compare_children(a, b);
    if (a.type == Node::Type::tensor && b.type == Node::Type::tensor) return;
    ++comparison_.values_compared;
    // As JSON values, 1 and 1.0 would be equal.
    if (a.type == b.type && a.json->dump() == b.json->dump()) return;
    comparison_.values.push_back({a.title(), shown(a) + " against " + shown(b)});
  }

 private:
  void compare_children(const Node& a, const Node& b) {
    // A dict's keys 1 and "1" have the same text here.
    std::multimap<std::string_view, const Node*> rest;
    for (const Node& child : b.children) rest.emplace(child.key, &child);
    for (const Node& child : a.children) {
      const auto other = rest.lower_bound(child.key);
      if (other == rest.end() || other->first != child.key) {
        add_unpaired(child, "only in the first");
      } else {
        compare(child, *rest.extract(other).mapped());
      }
    }
    for (const auto& [key, child] : rest) add_unpaired(*child, "only in the second");
  }

  void add_unpaired(const Node& node, const char* how) {
    if (passed_over_.contains(node.path) || !has_values(node)) return;
    ++comparison_.values_compared;
    comparison_.values.push_back({node.title(), how});
  }

  Comparison& comparison_;
  std::set<std::string> passed_over_;
};

}  // namespace

ComparedContents::ComparedContents(Checkpoint& checkpoint) {
  const std::string_view text = foreign_contents_of(checkpoint);
  if (text.empty()) return;
  const Contents& contents = contents_.emplace(checkpoint.reader(), text);
  optimizers_ = find_optimizers(contents.top());
  for (auto& [key, what] : summarize_contents(contents)) keys_.push_back(std::move(key));
  name_optimizer_state(checkpoint.reader(), contents);
  for (const StoredOptimizer& optimizer : optimizers_) {
    for (const size_t tensor : tensors_in(*optimizer.node)) {
      const TensorInfo& info = contents.catalog()[tensor];
      const bool has_no_slot = checkpoint.catalog().find(info.model, info.key()).has_value();
      if (has_no_slot && info.role == Role::other && !optimizer.has_names()) by_position_[info.title()] = &optimizer;
    }
  }
}

const StoredOptimizer* ComparedContents::optimizer_by_position(const TensorInfo& tensor) const {
  const auto found = by_position_.find(tensor.title());
  return found != by_position_.end() ? found->second : nullptr;
}

bool ComparedContents::has_counterpart_of(const StoredOptimizer& optimizer) const {
  return std::ranges::any_of(optimizers_, [&](const StoredOptimizer& own) {
    return !own.has_names() && own.node->path == optimizer.node->path;
  });
}

void compare_values(const ComparedContents& first, const ComparedContents& second, Comparison& comparison) {
  // An optimizer that has a row already would only add one for each of its parameters.
  std::set<std::string> passed_over;
  for (const Difference& row : comparison.not_compared) passed_over.insert(row.tensor);
  std::set<std::string> unread;
  for (const ComparedContents* side : {&first, &second}) {
    if (!side->contents_) continue;
    for (const Node* node : unread_in(side->contents_->top())) {
      if (!unread.insert(node->title()).second) continue;
      comparison.not_compared.push_back({node->title(), "not compared: it is an object that only Python can read"});
    }
  }
  if (first.contents_ && second.contents_) {
    return ValueComparer(comparison, std::move(passed_over)).compare(first.contents_->top(), second.contents_->top());
  }
  for (const std::string& key : first.contents_ ? first.keys_ : second.keys_) {
    if (!passed_over.contains(key) && !unread.contains(key)) comparison.skipped.push_back("the values of " + key);
  }
}

}  // namespace cairn
