#include "tracking/registry.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "plugin/reader.h"

namespace cairn {

void TrackedObject::add_named_optimizer(const std::string& optimizer_name, Part optimizer) {
  if (!is_plain_name(optimizer_name))
    fail(Kind::usage, "cannot track an optimizer under the name '{}': {}", optimizer_name, kPlainNameRule);
  if (std::ranges::count(optimizer_names, optimizer_name) > 0)
    fail(Kind::usage, "'{}' has an optimizer '{}' already", name, optimizer_name);
  optimizer_names.push_back(optimizer_name);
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
    if (!names.empty() && std::ranges::count(names, object.name) == 0) continue;
    ObjectDescriber describer(description, object.name);
    for (const TrackedObject::Part& part : object.parts) part(describer);
    describer.finish(object.export_name);
  }
  return description;
}

LocalState Registry::capture(const std::vector<std::string>& names) {
  Description description = describe(names, nullptr);
  describe_random_state(description, find_generators_(description.state.tensors), seed_);
  return std::move(description.state);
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
