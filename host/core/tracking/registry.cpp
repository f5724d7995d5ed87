#include "tracking/registry.h"

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "plugin/reader.h"

namespace cairn {
namespace {

bool is_selected(const TrackedObject& object, const std::vector<std::string>& names) {
  return names.empty() || std::ranges::count(names, object.name) > 0;
}

void describe_object(const TrackedObject& object, ObjectDescriber& describer) {
  for (const TrackedObject::Part& part : object.parts) part(describer);
  describer.finish(object.export_name);
}

}  // namespace

void TrackedObject::add_named_optimizer(const std::string& optimizer_name, Part optimizer) {
  if (!is_plain_name(optimizer_name))
    fail(Kind::usage, "cannot track an optimizer under the name '{}': {}", optimizer_name, kPlainNameRule);
  if (std::ranges::count(optimizer_names, optimizer_name) > 0)
    fail(Kind::usage, "'{}' has an optimizer '{}' already", name, optimizer_name);
  optimizer_names.push_back(optimizer_name);
  make_outline = nullptr;
  parts.emplace_back([optimizer_name](ObjectDescriber& model) { model.values().set_optimizer_name(optimizer_name); });
  parts.push_back(std::move(optimizer));
  parts.emplace_back([](ObjectDescriber& model) { model.values().set_optimizer_name(""); });
}

void Registry::add(TrackedObject object) {
  if (!is_plain_name(object.name))
    fail(Kind::usage, "cannot track under the name '{}': {}", object.name, kPlainNameRule);
  if (std::ranges::count(objects_, object.name, &TrackedObject::name) > 0)
    fail(Kind::usage, "'{}' is tracked already", object.name);
  objects_.push_back(std::move(object));
  if (!objects_.back().is_model()) return;
  try {
    describe({objects_.back().name}, nullptr);
  } catch (...) {
    objects_.pop_back();
    throw;
  }
}

void Registry::replace(TrackedObject changed) {
  TrackedObject& object = model(changed.name);
  std::swap(object, changed);
  try {
    describe({object.name}, nullptr);
  } catch (...) {
    std::swap(object, changed);
    throw;
  }
}

void Registry::note_step() const {
  for (const TrackedObject& object : objects_) {
    if (object.on_step) object.on_step();
  }
}

TrackedObject& Registry::model(const std::string& name) {
  const auto found = std::ranges::find(objects_, name, &TrackedObject::name);
  if (found == objects_.end() || !found->is_model())
    fail(Kind::usage, "no model '{}' is tracked. {}", name, suggestion(name, models()));
  kept_.erase(name);
  return *found;
}

void Registry::attach(Attachment attachment, bool nested) {
  model(attachment.model);
  if (!(nested ? is_attachment_path(attachment.name) : is_attachment_name(attachment.name)))
    fail(Kind::usage, "an attachment needs a plain file name, not '{}'", attachment.name);
  if (attachment.contents.size() > kMaxWholeFileSize) {
    fail(Kind::usage, "the attachment {} has more than {}, and could not be read back. Track it as a tensor.",
         attachment.name, format_size(kMaxWholeFileSize));
  }
  put_attachment(attachments_, std::move(attachment));
}

std::vector<std::string> Registry::names() const {
  std::vector<std::string> names;
  names.reserve(objects_.size());
  for (const TrackedObject& object : objects_) names.push_back(object.name);
  return names;
}

std::vector<std::string> Registry::models() const {
  std::vector<std::string> names;
  for (const TrackedObject& object : objects_) {
    if (object.is_model()) names.push_back(object.name);
  }
  return names;
}

Description Registry::describe(const std::vector<std::string>& names, std::shared_ptr<const Stored> stored) const {
  Description description{mesh_, rank_, std::move(stored)};
  for (const TrackedObject& object : objects_) {
    if (!is_selected(object, names)) continue;
    ObjectDescriber describer(description, object.name);
    describe_object(object, describer);
  }
  return description;
}

void Registry::describe_for_save(const TrackedObject& object, Description& description) {
  // It is taken out meanwhile, since after a failure the last outline would no longer be the one that it belongs to.
  if (auto kept = kept_.extract(object.name); kept && kept.mapped().repeat(object.make_outline, description)) {
    kept_.insert(std::move(kept));
    return;
  }
  Description own{mesh_, rank_};
  ObjectDescriber describer(own, object.name);
  describe_object(object, describer);
  if (object.make_outline) {
    if (auto kept = KeptDescription::of(object.name, object.make_outline, own, describer.ids()))
      kept_.emplace(object.name, std::move(*kept));
  }
  LocalState& state = description.state;
  state.tensors.insert(state.tensors.end(), std::move_iterator(own.state.tensors.begin()),
                       std::move_iterator(own.state.tensors.end()));
  state.values.merge(own.state.values);
  state.rank_values.merge(own.state.rank_values);
}

LocalState Registry::capture(const std::vector<std::string>& names) {
  Description description{mesh_, rank_};
  for (const TrackedObject& object : objects_) {
    if (is_selected(object, names)) describe_for_save(object, description);
  }
  describe_random_state(description, find_generators_(description.state.tensors), seed_);
  return std::move(description.state);
}

Expected Registry::expect() {
  Description description{.mesh = mesh_, .rank = rank_, .optimizers = std::vector<TrackedOptimizer>()};
  Expected expected;
  for (const TrackedObject& object : objects_) {
    (object.is_model() ? expected.models : expected.objects).push_back(object.name);
    ObjectDescriber describer(description, object.name);
    describe_object(object, describer);
  }
  expected.optimizers = std::move(description.optimizers).value();
  for (TrackedOptimizer& optimizer : expected.optimizers) {
    if (!optimizer.groups.empty()) continue;
    // It has named each parameter once for each slot.
    std::set<std::string> seen;
    std::erase_if(optimizer.parameters, [&](const std::string& name) { return !seen.insert(name).second; });
  }
  for (const LocalTensor& tensor : description.state.tensors)
    expected.children.emplace(tensor.info.model, tensor.info.name.substr(0, tensor.info.name.find('.')));
  expected.rank_values = std::move(description.state.rank_values);
  return expected;
}

Restore Registry::prepare(const std::vector<std::string>& names, const Stored& stored) {
  Description description = describe(names, std::make_shared<Stored>(stored));
  describe_random_state(description, find_generators_(description.state.tensors), seed_);
  return {std::move(description.state.tensors), std::move(description.problems),
          [kept_alive = description.stored, restorers = std::move(description.restorers)] {
            for (const auto& restore : restorers) restore();
          },
          std::move(description.declined)};
}

}  // namespace cairn
