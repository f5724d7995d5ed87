// For a plugin that stores differences: choosing a base, and reading it. extensions.h has the rules.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cairn/extensions.h"
#include "cairn/plugin/host.hpp"
#include "cairn/plugin/saving.hpp"

namespace cairn::plugin {

struct BaseChoice {
  uint32_t kind = CAIRN_BASE_NONE;
  /// Null for the folder that the model's weights came from. It must live as long as the plugin does.
  const char* folder = nullptr;
  uint64_t full_every = 0;
};

using BaseRequest = cairn_base_request;

/// Names a tensor, and borrows the arguments. To read, also set `begin`, `end` and `destination`.
inline BaseRequest base_request(const std::string& model, const std::string& name, Dtype dtype, const Shape& shape) {
  return {.size = sizeof(BaseRequest),
          .dtype = dtype,
          .model = model.c_str(),
          .name = name.c_str(),
          .dimensions = static_cast<uint32_t>(shape.size()),
          .shape = shape.data()};
}

/// Valid for as long as the save or the source that it belongs to.
class Base {
 public:
  explicit Base(const cairn_base& base) : base_(&base) {}

  /// Each gives nothing where there is no base.
  static std::optional<Base> of(Host host, const Save& save) { return find(host, &cairn_bases::of_save, save); }
  static std::optional<Base> of(Host host, const Source& source) { return find(host, &cairn_bases::of_source, source); }

  /// Whether the base has a counterpart of that shape.
  bool has(const BaseRequest& tensor) const { return base_->has(base_->context, &tensor) != 0; }

  /// Calls take turns, and each works in parallel, so ask for several MiB in one.
  void read(std::span<const BaseRequest> requests) const {
    std::vector<const BaseRequest*> pointers;
    pointers.reserve(requests.size());
    for (const BaseRequest& request : requests) pointers.push_back(&request);
    if (!pointers.empty()) detail::call(base_->read, base_->context, pointers.data(), pointers.size());
  }

 private:
  template <typename Lookup, typename Owner>
  static std::optional<Base> find(Host host, Lookup lookup, const Owner& owner) {
    const auto* bases = host.extension<cairn_bases>(CAIRN_EXTENSION_BASES);
    const cairn_base* base = bases == nullptr ? nullptr : (bases->*lookup)(&owner.abi());
    if (base == nullptr) return std::nullopt;
    return Base(*base);
  }

  const cairn_base* base_;
};

}  // namespace cairn::plugin
