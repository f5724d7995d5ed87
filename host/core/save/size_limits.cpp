#include "save/size_limits.h"

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "group/all_ranks.h"
#include "state/state_json.h"

namespace cairn {
namespace {

/// Has as many bytes and values as a usual file's entry in a manifest.
constexpr std::string_view kUsualFileEntry =
    R"({"blocks":"0123456789abcdef","name":"default/optim-rank0-shard0.safetensors","rank":0,"size":1000000})";

/// A plugin may label its items with anything. Labels that end in ".safetensors" are taken to be file names.
uint64_t count_planned_files(const std::vector<Item>& items) {
  std::set<std::string_view> files;
  for (const Item& item : items) {
    if (item.label.ends_with(".safetensors")) files.insert(item.label);
  }
  return files.size();
}

uint64_t count_boxes(const Catalog& catalog) {
  uint64_t boxes = 0;
  for (const Catalog::Entry& entry : catalog.entries()) {
    for (const Catalog::Holding& holding : entry.holdings) boxes += holding.rule.slice ? 1 : 0;
  }
  return boxes;
}

[[noreturn]] void refuse_manifest(const std::string& cause_and_remedy) {
  fail(Kind::usage, "a checkpoint's manifest would be too large to read back, {}", cause_and_remedy);
}

[[noreturn]] void refuse_so_many_files(uint64_t files) {
  refuse_manifest(fmt::format("since it lists {} files. Raise the option max_shard_size.", files));
}

}  // namespace

void check_manifest_size(const Catalog& stored, const Values& values, uint64_t files) {
  if (files > kMaxEntries) refuse_so_many_files(files);
  const std::string catalog_text = encode_catalog(stored);
  const std::string values_text = encode_values(values);
  const std::string files_text = join(std::vector(files, std::string(kUsualFileEntry)), ",");
  const uint64_t checksum_bytes = stored.bytes() / kBlockSize * kHexDigits;
  const std::string draft = fmt::format("[{},{},[{}]]", catalog_text, values_text, files_text);
  if (draft.size() + checksum_bytes <= kMaxWholeFileSize && is_within_limits(draft)) return;

  const uint64_t largest = std::max({catalog_text.size(), values_text.size(), files_text.size(), checksum_bytes});
  if (largest == values_text.size() || !is_within_limits(values_text)) {
    refuse_manifest(
        fmt::format("since its values take {}. Track large ones as tensors.", format_size(values_text.size())));
  }
  if (largest == files_text.size()) refuse_so_many_files(files);
  if (const uint64_t boxes = count_boxes(stored); largest == catalog_text.size() && boxes > stored.size()) {
    refuse_manifest(fmt::format(
        "since it lists {} boxes. Place tensors with `split` and `flat`, which take one entry for all ranks.", boxes));
  }
  refuse_manifest(
      fmt::format("for {} of {} in all. Divide them among several Checkpointers, each with a run.dir of its own.",
                  count_of(stored.size(), "tensor"), format_size(stored.bytes())));
}

void check_size_limits(Group& group, const Plan& plan, const LocalState& state, bool resumable,
                       const std::vector<Attachment>& attachments) {
  // In a resumable checkpoint, each rank also has a file of values.
  uint64_t files = count_planned_files(plan.items) + (resumable ? 1 : 0);
  group.sum({&files, 1});
  run_briefly_on_all_ranks(group, [&] {
    if (resumable && !is_within_limits(encode_values(state.rank_values))) {
      fail(Kind::usage, "the per-rank values would be too large to read back. Track large ones as tensors.");
    }
    if (!group.leads()) return;
    for (const Attachment& attachment : attachments) {
      if (attachment.contents.size() <= kMaxWholeFileSize) continue;
      fail(Kind::usage, "the attachment '{}' is larger than the limit of {}. Track it as a tensor.", attachment.name,
           format_size(kMaxWholeFileSize));
    }
    check_manifest_size(*plan.stored, resumable ? state.values : Values(), files);
  });
}

}  // namespace cairn
