#pragma once

#include <type_traits>
#include <vector>

namespace cairn {

/// ABI structs made from host values, and the array of pointers to them that the ABI passes.
template <typename Struct>
class PointerArray {
 public:
  template <typename Source, typename Convert>
  PointerArray(const std::vector<Source>& sources, Convert convert) {
    structs_.reserve(sources.size());
    pointers_.reserve(sources.size());
    for (const Source& source : sources) pointers_.push_back(&structs_.emplace_back(convert(source)));
  }
  PointerArray(const PointerArray&) = delete;
  PointerArray& operator=(const PointerArray&) = delete;

  const Struct* const* data() const { return pointers_.data(); }

 private:
  std::vector<Struct> structs_;
  std::vector<const Struct*> pointers_;
};

template <typename Source, typename Convert>
PointerArray(const std::vector<Source>&, Convert) -> PointerArray<std::invoke_result_t<Convert, const Source&>>;

}  // namespace cairn
