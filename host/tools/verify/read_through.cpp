#include "verify/read_through.h"

#include "base/text.h"
#include "cairn/model_files.hpp"
#include "checkpoint/foreign_contents.h"
#include "checkpoint/side_files.h"
#include "checkpoint/stored_items.h"

namespace cairn {
namespace {

void read_every_tensor(Checkpoint& checkpoint, Meter& meter) {
  const Catalog& catalog = checkpoint.catalog();
  std::vector<Item> items;
  for (size_t tensor = 0; tensor < catalog.size(); ++tensor) {
    if (!catalog[tensor].tied()) items.push_back({tensor, Slice::whole(catalog[tensor].shape), catalog[tensor].dtype});
  }
  meter.expect(catalog.bytes());
  checkpoint.reader().with_deferred_checks([&] {
    StoredItems bytes(checkpoint, items);
    for (size_t item = 0; item < items.size(); ++item) {
      bytes.for_each_block(item, [&](const std::byte* /*block*/, uint64_t count) { meter.add(count); });
    }
  });
}

bool may_hide_tensors(const Omission& omission) {
  using Reason = Omission::Reason;
  if (omission.reason == Reason::hidden || omission.reason == Reason::empty_folder) return false;
  // transformers' Trainer keeps only its settings in that file.
  return omission.is_folder() || (may_hold_tensors(omission.name) && omission.name != "training_args.bin");
}

}  // namespace

Unchecked read_through(Checkpoint& checkpoint, Meter& meter) {
  read_every_tensor(checkpoint, meter);
  Unchecked unchecked;
  if (const std::string_view text = foreign_contents_of(checkpoint); !text.empty()) {
    const Contents contents(checkpoint.reader(), text);
    for (const Node* node : unread_in(contents.top()))
      unchecked.names.push_back("any tensors within " + (node->path.empty() ? "its one object" : node->path));
  }
  for (const Omission& omission : omissions_of(checkpoint)) {
    unchecked.names.push_back(printable(omission.name));
    if (may_hide_tensors(omission)) unchecked.tensor_files.push_back(printable(omission.name));
  }
  return unchecked;
}

}  // namespace cairn
