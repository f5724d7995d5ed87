#include "tracking/registry.h"

#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "plugin/reader.h"
#include "tracking/random_state.h"

namespace cairn {

void Registry::add(Object object) {
  if (!is_plain_name(object.name))
    fail(Kind::usage, "cannot track under the name '{}': {}", object.name, kPlainNameRule);
  if (std::ranges::count(objects_, object.name, &Object::name) > 0)
    fail(Kind::usage, "'{}' is tracked already", object.name);
  if (object.module && object.module->get() == nullptr) fail(Kind::usage, "the module '{}' is null", object.name);
  objects_.push_back(std::move(object));
  if (!objects_.back().module) return;
  try {
    // So that a wrong optimizer or layout shows at the line that gave it.
    describe({objects_.back().name}, nullptr);
  } catch (...) {
    objects_.pop_back();
    throw;
  }
}

void Registry::replace(Object changed) {
  Object& object = model(changed.name);
  std::swap(object, changed);
  try {
    describe({object.name}, nullptr);
  } catch (...) {
    std::swap(object, changed);
    throw;
  }
}

void Registry::note_step() const {
  for (const Object& object : objects_) {
    if (object.on_step) object.on_step();
  }
}

Registry::Object& Registry::model(const std::string& name) {
  const auto found = std::ranges::find(objects_, name, &Object::name);
  if (found == objects_.end() || !found->module)
    fail(Kind::usage, "no model '{}' is tracked. {}", name, suggestion(name, models()));
  return *found;
}

void Registry::attach(Attachment attachment) {
  model(attachment.model);
  if (!is_attachment_name(attachment.name))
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
  for (const Object& object : objects_) names.push_back(object.name);
  return names;
}

std::vector<std::string> Registry::models() const {
  std::vector<std::string> names;
  for (const Object& object : objects_) {
    if (object.module) names.push_back(object.name);
  }
  return names;
}

Description Registry::describe(const std::vector<std::string>& names, const Stored* stored) const {
  Description description{mesh_, rank_, stored};
  for (const Object& object : objects_) {
    if (!names.empty() && std::ranges::count(names, object.name) == 0) continue;
    Describer describer(description, object.name);
    if (object.module) describer.module(*object.module->get(), object.layout);
    for (const Describe& part : object.parts) part(describer);
    describer.finish(object.export_name);
  }
  return description;
}

LocalState Registry::capture(const std::vector<std::string>& names) {
  LocalState state = describe(names, nullptr).state;
  RandomState(state.tensors).store(state.rank_values);
  return state;
}

Restore Registry::prepare(const std::vector<std::string>& names, const Stored& stored) {
  Description description = describe(names, &stored);
  RandomState random(description.state.tensors);
  return {std::move(description.state.tensors), std::move(description.problems),
          [this, stored, random = std::move(random), restorers = std::move(description.restorers)] {
            for (const auto& restore : restorers) restore();
            // Last, since what an object does once it is loaded may draw random numbers.
            if (stored.mode == LoadMode::train) random.restore(stored, seed_, rank_);
          },
          std::move(description.declined)};
}

}  // namespace cairn
