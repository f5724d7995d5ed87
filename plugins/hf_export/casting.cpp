#include "hf_export/casting.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <string_view>

#include "cairn/quantized.hpp"
#include "cairn/small_floats.hpp"
#include "hf_export/layout.h"
#include "hf_export/warnings.h"

namespace cairn::plugin::hf_export {
namespace {

/// Gives nothing for "keep".
std::optional<Dtype> parse_dtype(const std::string& option) {
  if (option == "fp32") return kFloat32;
  if (option == "bf16") return kBfloat16;
  if (option == "fp16") return kFloat16;
  return dtype_named(option);
}

std::vector<std::string> patterns_in(const std::string& option) {
  std::vector<std::string> patterns;
  std::istringstream text(option);
  for (std::string pattern; std::getline(text >> std::ws, pattern, ',');) {
    patterns.push_back(pattern.substr(0, pattern.find_last_not_of(' ') + 1));
  }
  return patterns;
}

}  // namespace

Casting::Casting(const std::string& dtype, const std::string& keep_dtype)
    : target_(parse_dtype(dtype)), keep_(keep_dtype) {}

void Casting::refuse_quantized(const Catalog& catalog, const ExportTraits& traits) const {
  for (uint64_t i = 0; target_ && i < catalog.size(); ++i) {
    const Tensor& tensor = catalog[i];
    if (!is_exported(tensor) || is_castable(tensor.dtype)) continue;
    const bool is_weight = tensor.role == CAIRN_ROLE_WEIGHT;
    const ModelTraits own = traits.of(tensor.model);
    // Releases up to 1.4 cast what had the default name, or came from a run, so that gets only a warning.
    const bool has_other_name = own.stated_name && !own.stated_name->is_default();
    const bool is_undeclared =
        (is_weight && is_later_dtype(tensor.dtype)) || (has_other_name && looks_quantized(tensor.key, tensor.dtype));
    if (!own.is_quantized && !is_undeclared) continue;
    throw Error(CAIRN_INVALID, "the model is quantized (" + describe(tensor) + " is " +
                                   std::string(dtype_name(tensor.dtype)) + "), so it cannot be cast to " +
                                   std::string(dtype_name(*target_)) + "; leave out the option `dtype` to store it " +
                                   "as it is, or use the model's unquantized original");
  }
}

std::string Casting::warning_of_scales(const Catalog& catalog) const {
  std::vector<std::string> names;
  for (uint64_t i = 0; target_ && i < catalog.size(); ++i) {
    const Tensor& tensor = catalog[i];
    if (is_exported(tensor) && (is_small_float(tensor.dtype) || looks_quantized(tensor.key, tensor.dtype))) {
      names.push_back(std::string(tensor.model) + "/" + tensor.key);
    }
  }
  if (names.empty()) return {};
  return "the model seems to be quantized. The option `dtype` leaves these tensors as they are, but ROUNDS any scales "
         "that they have, which changes what the model computes: " +
         list_names(names) + ". If they are quantized weights, leave the option out.";
}

std::vector<Dtype> Casting::dtypes(const Catalog& catalog) const {
  const std::vector<bool> keeps = kept(catalog);
  std::vector<Dtype> dtypes(catalog.size());
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    dtypes[i] = target_ && is_castable(catalog[i].dtype) && !keeps[i] ? *target_ : catalog[i].dtype;
  }
  return dtypes;
}

std::string Casting::warning(const Catalog& catalog) const {
  if (!target_ || !keep_.empty()) return {};
  const std::vector<bool> wider = wider_than_the_rest(catalog);
  std::vector<std::string> names;
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    if (wider[i]) names.push_back(std::string(catalog[i].model) + "/" + catalog[i].key);
  }
  if (names.empty()) return {};
  return "the cast to " + std::string(dtype_name(*target_)) +
         " rounds tensors that the model keeps wider than its other weights: " + list_names(names) +
         ". To keep them as they are, set the option keep_dtype=wider. To round them with no warning, set "
         "keep_dtype=none.";
}

std::vector<bool> Casting::kept(const Catalog& catalog) const {
  if (keep_ == "wider") return wider_than_the_rest(catalog);
  std::vector<bool> keeps(catalog.size());
  if (keep_ == "none") return keeps;
  for (const std::string& pattern : patterns_in(keep_)) {
    bool matched = false;
    for (uint64_t i = 0; i < catalog.size(); ++i) {
      if (!is_weight_or_buffer(catalog[i]) || fnmatch(pattern.c_str(), catalog[i].key, 0) != 0) continue;
      keeps[is_tied(catalog[i]) ? catalog[i].tied_to : i] = true;
      matched = true;
    }
    if (matched) continue;
    throw Error(CAIRN_INVALID, "the pattern '" + pattern + "' in the option `keep_dtype` matches no weight or " +
                                   "buffer; give whole names as `cairn inspect` shows them, without the model's, " +
                                   "and with * for any text");
  }
  return keeps;
}

std::vector<bool> Casting::wider_than_the_rest(const Catalog& catalog) const {
  std::vector<bool> wider(catalog.size());
  if (!target_) return wider;
  std::map<std::string_view, uint16_t> narrowest;  // bits, by model
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    const Tensor& tensor = catalog[i];
    if (tensor.role != CAIRN_ROLE_WEIGHT || !is_castable(tensor.dtype)) continue;
    uint16_t& bits = narrowest.try_emplace(tensor.model, tensor.dtype.bits).first->second;
    bits = std::min(bits, tensor.dtype.bits);
  }
  for (uint64_t i = 0; i < catalog.size(); ++i) {
    const Tensor& tensor = catalog[i];
    const auto rest = narrowest.find(tensor.model);
    wider[i] = is_exported(tensor) && is_castable(tensor.dtype) && rest != narrowest.end() &&
               tensor.dtype.bits > std::max(rest->second, target_->bits);
  }
  return wider;
}

}  // namespace cairn::plugin::hf_export
