// What a model's attachments say about how it is to be exported.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cairn/plugin/saving.hpp"
#include "hf_export/weights_name.h"

namespace cairn::plugin::hf_export {

struct ModelTraits {
  std::optional<WeightsName> stated_name;  ///< the one that the weights came under
  bool has_config = false;
  bool is_quantized = false;
  /// The config of diffusers or of peft is there, and no side file is the weights that it describes.
  bool lacks_diffusers_weights = false;
  bool lacks_adapter_weights = false;

  /// The name that goes with the side files, for a source that states none.
  WeightsName implied_name(const Catalog& catalog, const std::string& model) const;
  /// With no config, a name such as model.v2.safetensors is that of a bare file, and no variant.
  bool may_shard(const WeightsName& name) const {
    return name.may_be_sharded() && (name.variant().empty() || has_config);
  }
};

struct ExportTraits {
  ExportTraits() = default;
  explicit ExportTraits(AttachmentList attachments);

  ModelTraits of(const std::string& model) const { return models.contains(model) ? models.at(model) : ModelTraits(); }

  std::map<std::string, ModelTraits> models;
  bool is_pipeline = false;
};

}  // namespace cairn::plugin::hf_export
