#include "tracking/registry.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/from_blob.h>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/text.h"
#include "plugin/reader.h"

namespace cairn {
namespace {

constexpr const char* kRandomState = "cairn/random/cpu";

std::string random_state() {
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const std::scoped_lock lock(generator.mutex());
  const at::Tensor state = generator.get_state();
  return {static_cast<const char*>(state.const_data_ptr()), state.nbytes()};
}

void restore_random_state(const Stored& stored, int64_t seed, int rank) {
  at::Generator generator = at::detail::getDefaultCPUGenerator();
  const std::scoped_lock lock(generator.mutex());
  const auto saved = stored.rank_values.find(kRandomState);
  if (stored.new_rank || saved == stored.rank_values.end()) {
    const std::array<int64_t, 3> identity{seed, stored.step, rank};
    return generator.set_current_seed(checksum(identity.data(), sizeof identity));
  }
  std::string bytes = std::get<std::string>(saved->second);
  generator.set_state(at::from_blob(bytes.data(), {std::ssize(bytes)}, at::kByte));
}

}  // namespace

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
    if (object.describe) object.describe(describer);
    describer.finish(object.export_name);
  }
  return description;
}

LocalState Registry::capture(const std::vector<std::string>& names) {
  LocalState state = describe(names, nullptr).state;
  state.rank_values[kRandomState] = random_state();
  return state;
}

Restore Registry::prepare(const std::vector<std::string>& names, const Stored& stored) {
  Description description = describe(names, &stored);
  return {std::move(description.state.tensors), std::move(description.problems),
          [this, stored, restorers = std::move(description.restorers)] {
            for (const auto& restore : restorers) restore();
            // Last, since what an object does once it is loaded may draw random numbers.
            if (stored.mode == LoadMode::train) restore_random_state(stored, seed_, rank_);
          }};
}

}  // namespace cairn
