// The names of a model's tensor files. Between one model folder and the next they travel as an attachment, so that
// checkpoints of any format keep them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "cairn/dtype.hpp"

namespace cairn::plugin::hf_export {

class WeightsName {
 public:
  /// model.safetensors, which is what transformers loads.
  WeightsName() = default;
  /// From the plain name of a tensor file or an index, without its folder.
  explicit WeightsName(std::string_view file);

  /// Nothing unless the text is a sound kWeightsNameAttachment.
  static std::optional<WeightsName> decode(std::string_view attachment);
  std::string encode() const;

  std::string single_file() const { return shard_stem() + ".safetensors"; }
  std::string index_file() const;
  std::string shard_stem() const { return variant_.empty() ? stem_ : stem_ + "." + variant_; }

  const std::string& stem() const { return stem_; }
  const std::string& variant() const { return variant_; }
  bool is_default() const { return *this == WeightsName(); }
  /// Whether a library looks for weights under this name.
  bool is_usual() const { return is_usual_; }
  /// peft, and whatever takes a bare file, know no index.
  bool may_be_sharded() const { return may_be_sharded_; }

  /// The name for weights that have been cast. A variant such as "fp16" that is no longer true gives way to the plain
  /// name, and such a word within a longer name is replaced.
  WeightsName after_cast_to(Dtype dtype) const;

  bool operator==(const WeightsName&) const = default;

 private:
  std::string stem_ = "model";
  std::string variant_;
  bool is_usual_ = true;
  bool may_be_sharded_ = true;
};

}  // namespace cairn::plugin::hf_export
