#include "convert/left_out.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/text.h"
#include "checkpoint/foreign_contents.h"
#include "foreign/stored_optimizer.h"
#include "foreign/summary.h"

namespace cairn {
namespace {

constexpr size_t kMostLeftOut = 200;

void warn_of_unread(const Contents& contents) {
  std::vector<std::string> keys;
  for (const Node* node : unread_in(contents.top())) keys.push_back(node->path);
  if (keys.empty()) return;
  log::warning("these are objects that only Python can read, so they are left out: {}", join_some(keys, kMostLeftOut));
}

void warn_of_keys(const Contents& contents, const std::string& plugin) {
  std::set<std::string> optimizers;
  for (const StoredOptimizer& optimizer : find_optimizers(contents.top())) optimizers.insert(optimizer.key());
  std::vector<std::string> keys;
  for (auto& [key, what] : summarize_contents(contents)) {
    if (!optimizers.contains(key)) keys.push_back(std::move(key));
  }
  if (keys.empty()) return;
  log::warning("{} leaves out these, which are not the weights: {}", plugin, join_some(keys, kMostLeftOut));
}

}  // namespace

void warn_of_what_is_left_out(Checkpoint& source, const Catalog& planned, const Manifest& result) {
  std::set<std::string> named_by_key;
  if (const std::string_view text = foreign_contents_of(source); !text.empty()) {
    const Contents contents(source.reader(), text);
    result.values.contains(kContentsValue) ? warn_of_unread(contents) : warn_of_keys(contents, result.plugin);
    for (const size_t tensor : tensors_in(contents.top())) {
      const TensorInfo& info = contents.catalog()[tensor];
      if (info.role == Role::other) named_by_key.insert(info.title());
    }
  }
  std::vector<std::string> titles;
  for (const TensorInfo& info : planned.entries()) {
    if (is_optimizer_state(info) || result.catalog->find(info.model, info.key())) continue;
    if (!named_by_key.contains(info.title())) titles.push_back(info.title());
  }
  if (!titles.empty()) log::warning("{} leaves out these tensors: {}", result.plugin, join_some(titles, kMostLeftOut));
}

bool lacks_optimizer_state(Checkpoint& source, const Manifest& result) {
  const auto count = [](const Catalog& catalog) {
    return std::ranges::count_if(catalog.entries(), is_optimizer_state);
  };
  if (count(*result.catalog) < count(source.catalog())) return true;
  const std::string_view text = foreign_contents_of(source);
  if (text.empty() || result.values.contains(kContentsValue)) return false;
  const Contents contents(source.reader(), text);
  return !find_optimizers(contents.top()).empty();
}

}  // namespace cairn
