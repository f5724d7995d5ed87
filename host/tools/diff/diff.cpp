#include "diff/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "checkpoint/foreign_contents.h"
#include "checkpoint/named_weights.h"
#include "checkpoint/stored_items.h"
#include "diff/diff_contents.h"
#include "diff/diff_files.h"
#include "state/cast.h"
#include "state/lookup.h"

namespace cairn {
namespace {

struct Distance {
  uint64_t elements = 0;
  std::optional<double> largest;

  void add(const std::byte* a, Dtype a_dtype, const std::byte* b, Dtype b_dtype, uint64_t count) {
    const bool alike = a_dtype == b_dtype;
    if (alike && std::memcmp(a, b, count * element_size(a_dtype)) == 0) return;
    for (uint64_t i = 0; i < count; ++i, a += element_size(a_dtype), b += element_size(b_dtype)) {
      if (alike && std::memcmp(a, b, element_size(a_dtype)) == 0) continue;
      const auto x = element_value(a, a_dtype);
      const auto y = element_value(b, b_dtype);
      if (!alike && x && x == y) continue;
      ++elements;
      if (!x || !y) continue;
      const double gap = std::abs(*x - *y);
      if (!largest || std::isnan(gap) || gap > *largest) largest = gap;
    }
  }
};

std::string describe(const TensorInfo& a, const TensorInfo& b, const Distance& distance) {
  std::vector<std::string> parts;
  if (a.dtype != b.dtype) parts.push_back(fmt::format("{} against {}", dtype_name(a.dtype), dtype_name(b.dtype)));
  if (distance.elements > 0)
    parts.push_back(fmt::format("{} of {} elements differ", distance.elements, element_count(a.shape)));
  if (distance.largest) parts.push_back(fmt::format("by up to {:.3g}", *distance.largest));
  return join(parts);
}

Distance measure(StoredItems& first, Dtype first_dtype, StoredItems& second, Dtype second_dtype, size_t item,
                 uint64_t count, Meter* meter) {
  constexpr uint64_t kStride = 1 << 18;
  Distance distance;
  for (uint64_t done = 0; done < count; done += kStride) {
    const uint64_t n = std::min(kStride, count - done);
    const auto a = first.acquire(item, done * element_size(first_dtype), n * element_size(first_dtype));
    const auto b = second.acquire(item, done * element_size(second_dtype), n * element_size(second_dtype));
    distance.add(a.get(), first_dtype, b.get(), second_dtype, n);
    if (meter != nullptr) meter->add(n * element_size(first_dtype));
  }
  return distance;
}

/// Reports the tensors of one side that the other lacks. An optimizer whose state is stored by position gets one row.
class Unpaired {
 public:
  Unpaired(const ComparedContents& own, const ComparedContents& other, const Catalog& other_catalog, std::string side)
      : own_(own),
        other_(other),
        other_has_state_(other.has_optimizer_by_position() ||
                         std::ranges::count(other_catalog.entries(), Role::slot, &TensorInfo::role) > 0),
        side_(std::move(side)) {}

  void add(const TensorInfo& info, Comparison& comparison) {
    const StoredOptimizer* const optimizer = own_.optimizer_by_position(info);
    if (optimizer != nullptr && !other_.has_counterpart_of(*optimizer)) {
      if (!reported_.insert(optimizer).second) return;
      const char* const why = other_has_state_ ? "only a run can tell whose state is whose" : "the other has none";
      comparison.not_compared.push_back(
          {optimizer->key(), fmt::format("not compared: the {} has its state by position, and {}", side_, why)});
      return;
    }
    // The other side's row covers these.
    if (info.role == Role::slot && other_.has_optimizer_by_position() && !own_.has_optimizer_by_position()) return;
    ++comparison.compared;
    comparison.differences.push_back({info.title(), "only in the " + side_});
  }

 private:
  const ComparedContents& own_;
  const ComparedContents& other_;
  bool other_has_state_;
  std::string side_;
  std::set<const StoredOptimizer*> reported_;
};

/// In another program's file, finding no weights may mean that they were not recognized.
void require_some_weights(const Checkpoint& first, const Checkpoint& second) {
  const auto has_weights = [](const Checkpoint& side) { return !models_with_weights(side.catalog()).empty(); };
  const auto is_foreign = [](const Checkpoint& side) { return !side.manifest() || !foreign_contents_of(side).empty(); };
  if (has_weights(first) || has_weights(second) || (!is_foreign(first) && !is_foreign(second))) return;
  fail(Kind::usage, "neither {} nor {} has weights. To compare what they hold, leave out --weights.",
       first.path().string(), second.path().string());
}

void name_other_keys(const ComparedContents& first, const ComparedContents& second, Comparison& comparison) {
  std::set<std::string> keys(first.keys().begin(), first.keys().end());
  keys.insert(second.keys().begin(), second.keys().end());
  for (const std::string& key : keys) comparison.skipped.push_back(printable(key));
}

}  // namespace

Comparison compare(Checkpoint& first, Checkpoint& second, bool weights_only, Meter* meter) {
  require_recorded_weights(first);
  require_recorded_weights(second);
  if (weights_only) require_some_weights(first, second);
  const ComparedContents a_contents(first);
  const ComparedContents b_contents(second);
  const Catalog& a = first.catalog();
  const Catalog& b = second.catalog();
  const Lookup in_a(a, models_with_weights(b));
  const Lookup in_b(b, models_with_weights(a));
  const auto counts = [&](const TensorInfo& tensor) { return !weights_only || is_model_state(tensor.role); };

  Comparison comparison;
  Unpaired only_in_a(a_contents, b_contents, b, "first");
  Unpaired only_in_b(b_contents, a_contents, a, "second");
  std::vector<size_t> named;
  std::vector<Item> a_items;
  std::vector<Item> b_items;
  uint64_t bytes = 0;
  std::vector<bool> is_paired(b.size());
  const auto pair = [&](size_t tensor, size_t other) {
    const TensorInfo& info = a[tensor];
    is_paired[other] = true;
    ++comparison.compared;
    if (b[other].shape != info.shape) {
      comparison.differences.push_back(
          {info.title(), format_shape(info.shape) + " against " + format_shape(b[other].shape)});
      return;
    }
    named.push_back(tensor);
    bytes += a[a.untied(tensor)].bytes();
    a_items.push_back({a.untied(tensor), Slice::whole(info.shape), info.dtype});
    b_items.push_back({other, Slice::whole(info.shape), b[other].dtype});
  };
  // A model folder from another program may leave out a tied tensor's second name. That is no difference.
  for (size_t tensor = 0; tensor < a.size(); ++tensor) {
    const TensorInfo& info = a[tensor];
    const auto other = in_b.find(info, info.slot);
    if (!counts(info) || (!other && info.tied())) continue;
    if (info.tied() && other == in_b.find(a[a.untied(tensor)], info.slot)) continue;
    if (other) {
      pair(tensor, *other);
    } else {
      only_in_a.add(info, comparison);
    }
  }
  // Names are matched without their prefixes, so several tensors of the second may match one of the first.
  for (size_t other = 0; other < b.size(); ++other) {
    const TensorInfo& info = b[other];
    if (!counts(info) || info.tied() || is_paired[other]) continue;
    if (const auto tensor = in_a.find(info, info.slot)) {
      pair(*tensor, other);
    } else {
      only_in_b.add(info, comparison);
    }
  }

  if (meter != nullptr) meter->expect(bytes);
  const auto compare_bytes = [&] {
    StoredItems a_bytes(first, a_items);
    StoredItems b_bytes(second, b_items);
    for (size_t i = 0; i < named.size(); ++i) {
      const Distance distance =
          measure(a_bytes, a_items[i].dtype, b_bytes, b_items[i].dtype, i, a_items[i].slice.count(), meter);
      std::string how = describe(a[named[i]], b[b_items[i].tensor], distance);
      if (!how.empty()) comparison.differences.push_back({a[named[i]].title(), std::move(how)});
    }
  };
  first.reader().with_deferred_checks([&] { second.reader().with_deferred_checks(compare_bytes); });
  std::ranges::sort(comparison.differences, {}, &Difference::tensor);
  if (weights_only) {
    name_other_keys(a_contents, b_contents, comparison);
  } else {
    compare_values(a_contents, b_contents, comparison);
  }
  compare_other_files(first, second, weights_only, comparison);
  return comparison;
}

}  // namespace cairn
