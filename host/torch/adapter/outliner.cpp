#include "adapter/outliner.h"

#include "adapter/tensor_memory.h"

namespace cairn {

void Outliner::note(std::string_view text) {
  note(std::ssize(text));
  signature_.append(text);
}

void Outliner::note(at::IntArrayRef numbers) {
  note(std::string_view(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(int64_t)));
}

void Outliner::note_reference(const void* id) {
  const auto found = firsts_.find(id);
  note(found != firsts_.end() ? static_cast<int64_t>(found->second) : -1);
}

size_t Outliner::first_with(const void* address) {
  return firsts_.try_emplace(address, outline_.ids.size()).first->second;
}

void Outliner::add(const at::Tensor& tensor) {
  if (!tensor.defined()) return note(-1);
  if (!is_storable(tensor) || !tensor.has_storage()) {
    is_storable_ = false;
    return;
  }
  // Addresses are left out, so that a tensor may be replaced by one like it. What they have in common decides the ties.
  note(static_cast<int64_t>(first_with(tensor.unsafeGetTensorImpl())));
  note(static_cast<int64_t>(first_with(tensor.storage().unsafeGetStorageImpl())));
  note(tensor.storage_offset());
  note(static_cast<int64_t>(tensor.scalar_type()));
  note(tensor.sizes());
  note(tensor.strides());
  outline_.ids.push_back(tensor.unsafeGetTensorImpl());
  outline_.memory.push_back(memory_of(tensor));
}

void Outliner::add_count(const int64_t& count) {
  outline_.ids.push_back(&count);
  outline_.memory.push_back(memory_of_count(count));
}

std::optional<Outline> Outliner::finish(std::string& last_signature) {
  if (!is_storable_) return std::nullopt;
  outline_.unchanged = signature_ == last_signature;
  last_signature.swap(signature_);
  return std::move(outline_);
}

MakeOutline outline_of(std::vector<OutlinePart> parts) {
  if (std::ranges::any_of(parts, std::logical_not())) return {};
  return [parts = std::move(parts), last_signature = std::string()](ObjectDescriber& object) mutable {
    Outliner outliner(object);
    for (const OutlinePart& part : parts) part(outliner);
    return outliner.finish(last_signature);
  };
}

}  // namespace cairn
