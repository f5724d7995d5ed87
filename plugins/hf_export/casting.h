// The dtype in which each tensor is exported.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cairn/plugin/catalog.hpp"
#include "hf_export/model_traits.h"

namespace cairn::plugin::hf_export {

class Casting {
 public:
  /// Takes the values of the options `dtype` and `keep_dtype`.
  Casting(const std::string& dtype, const std::string& keep_dtype);

  /// Nothing if the tensors keep their dtypes.
  std::optional<Dtype> target() const { return target_; }

  /// Throws if there is a cast, and a model is quantized. It would round the scales, and leave the weights as they are.
  void refuse_quantized(const Catalog& catalog, const ExportTraits& traits) const;

  /// Names the tensors that may be quantized weights, where refuse_quantized lets the cast go ahead.
  std::string warning_of_scales(const Catalog& catalog) const;

  /// The exported dtype of each tensor of the catalog. Throws if a pattern of `keep_dtype` matches no exported tensor.
  std::vector<Dtype> dtypes(const Catalog& catalog) const;

  /// Names the tensors that their model keeps wider than others, and that the cast rounds. It is empty if there are
  /// none, or if `keep_dtype` says what to do.
  std::string warning(const Catalog& catalog) const;

 private:
  std::vector<bool> kept(const Catalog& catalog) const;
  /// A model that mixes dtypes does so on purpose: routers, scales and frequencies need the precision.
  std::vector<bool> wider_than_the_rest(const Catalog& catalog) const;

  std::optional<Dtype> target_;
  std::string keep_;
};

}  // namespace cairn::plugin::hf_export
