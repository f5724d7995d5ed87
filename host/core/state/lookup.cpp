#include "state/lookup.h"

#include <algorithm>

#include "base/text.h"

namespace cairn {
namespace {

std::string bare_name(const std::string& name) {
  // What DDP, torch.compile, FSDP and activation checkpointing put into names, at any depth.
  constexpr std::array<std::string_view, 4> kWrappers{"module", "_orig_mod", "_fsdp_wrapped_module",
                                                      "_checkpoint_wrapped_module"};
  std::vector<std::string> parts = split(name, '.');
  const std::string last = parts.back();
  parts.pop_back();
  std::erase_if(parts, [&](const std::string& part) { return std::ranges::count(kWrappers, part) > 0; });
  // A Hugging Face model that was saved without its head lacks the name of its body.
  if (!parts.empty() && (parts[0] == "transformer" || parts[0] == "model")) parts.erase(parts.begin());
  parts.push_back(last);
  return join(parts, ".");
}

}  // namespace

Lookup::Lookup(const Catalog& stored, const std::vector<std::string>& models)
    : stored_(stored),
      bare_names_(std::async(std::launch::deferred, bare_names_in, std::cref(stored))),
      has_export_names_(!std::ranges::all_of(stored.entries(), &std::string::empty, &TensorInfo::export_name)) {
  const std::vector<std::string> stored_models = models_with_weights(stored);
  if (models.size() == 1 && stored_models.size() == 1) renamed_models_[models[0]] = stored_models[0];
}

Lookup::BareNames Lookup::bare_names_in(const Catalog& stored) {
  BareNames names;
  for (const Catalog::Entry& entry : stored.entries()) {
    if (!is_model_state(entry.role)) continue;
    const auto [known, is_new] = names.try_emplace({entry.model, bare_name(entry.name)}, entry.name);
    if (!is_new) known->second.reset();
  }
  for (const Catalog::Entry& entry : stored.entries()) {
    if (is_model_state(entry.role) && !entry.export_name.empty())
      names.try_emplace({entry.model, bare_name(entry.export_name)}, entry.name);
  }
  return names;
}

const std::string& Lookup::stored_model(const std::string& model) const {
  const auto renamed = renamed_models_.find(model);
  return renamed != renamed_models_.end() ? renamed->second : model;
}

std::optional<size_t> Lookup::find(const TensorInfo& tensor, const std::string& slot) const {
  const bool exported = !tensor.export_name.empty() && !has_export_names_;
  const auto found = exported ? find(tensor.model, tensor.export_name, slot) : std::nullopt;
  return found ? found : find(tensor.model, tensor.name, slot);
}

std::optional<size_t> Lookup::find(const std::string& model, const std::string& name, const std::string& slot) const {
  const std::string& stored_model = this->stored_model(model);
  auto tensor = stored_.find(stored_model, name);
  if (!tensor) {
    // Several threads may wait at once, each through a copy of its own.
    const std::shared_future<BareNames> names = bare_names_;
    const auto bare = names.get().find({stored_model, bare_name(name)});
    if (bare == names.get().end() || !bare->second) return std::nullopt;
    tensor = stored_.find(stored_model, *bare->second);
  }
  const size_t untied = stored_.untied(tensor.value());
  return slot.empty() ? untied : stored_.find(stored_model, tensor_key(stored_[untied].name, slot));
}

std::vector<std::string> models_with_weights(const Catalog& catalog) {
  std::vector<std::string> models;
  for (const Catalog::Entry& entry : catalog.entries()) {
    if (is_model_state(entry.role) && (models.empty() || models.back() != entry.model)) models.push_back(entry.model);
  }
  return models;
}

}  // namespace cairn
