#include "tracking/value_describer.h"

#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"

namespace cairn {
namespace {

std::string format_value(const Value& value) {
  return std::visit([](const auto& plain) { return fmt::to_string(plain); }, value);
}

}  // namespace

void ValueDescriber::store(const std::string& name, Value value, ValueScope scope) {
  Values& values = scope == ValueScope::global ? description_.state.values : description_.state.rank_values;
  if (!is_utf8(name)) fail(Kind::usage, "the value {} needs a name that is UTF-8 text", key(name));
  if (!values.emplace(key(name), std::move(value)).second) fail(Kind::usage, "two values are named {}", key(name));
}

template <typename T>
void ValueDescriber::bind(const std::string& name, T& value, ValueScope scope) {
  store(name, value, scope);
  if (!description_.loading() || description_.weights_only()) return;
  const Values& values = scope == ValueScope::global ? description_.stored->values : description_.stored->rank_values;
  const auto found = values.find(key(name));
  if (found == values.end() || !std::holds_alternative<T>(found->second)) {
    description_.problems.push_back("the value " + key(name) +
                                    (found == values.end() ? " is missing" : " is stored as another type"));
    return;
  }
  description_.restorers.emplace_back([&value, stored = std::get<T>(found->second)] { value = stored; });
}

template void ValueDescriber::bind(const std::string&, bool&, ValueScope);
template void ValueDescriber::bind(const std::string&, int64_t&, ValueScope);
template void ValueDescriber::bind(const std::string&, double&, ValueScope);
template void ValueDescriber::bind(const std::string&, std::string&, ValueScope);

void ValueDescriber::setting(const std::string& name, const Value& value) {
  store(name, value, ValueScope::global);
  if (!description_.loading()) return;
  const auto before = description_.stored->values.find(key(name));
  if (before != description_.stored->values.end()) log_change(name, before->second, value);
}

void ValueDescriber::log_change(const std::string& name, const Value& before, const Value& now) const {
  if (before == now || description_.rank != 0) return;
  description_.restorers.emplace_back([title = key(name), before, now] {
    log::warning("{} has changed from {} to {} since the checkpoint; going on with the new value", title,
                 format_value(before), format_value(now));
  });
}

void ValueDescriber::optimizer(const std::string& kind) {
  const std::string name = "cairn.optimizer";
  setting(name, kind);
  if (description_.optimizers) description_.optimizers->push_back({model_, optimizer_name_, kind});
  if (!is_missing(name)) return;
  description_.problems.push_back(fmt::format("the optimizer{} of {} is missing",
                                              optimizer_name_.empty() ? "" : " '" + optimizer_name_ + "'", model_));
}

}  // namespace cairn
