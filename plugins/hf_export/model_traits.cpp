#include "hf_export/model_traits.h"

#include <algorithm>
#include <string_view>

#include "cairn/model_files.hpp"
#include "hf_export/config_json.h"
#include "hf_export/layout.h"

namespace cairn::plugin::hf_export {

WeightsName ModelTraits::implied_name(const Catalog& catalog, const std::string& model) const {
  if (lacks_adapter_weights) {
    bool has_peft_prefix = false;
    bool has_base_weights = false;
    for (uint64_t i = 0; i < catalog.size(); ++i) {
      if (catalog[i].model != model) continue;
      const std::string_view name = catalog[i].name;
      has_peft_prefix = has_peft_prefix || name.starts_with("base_model.");
      has_base_weights = has_base_weights || name.find(".base_layer.") != std::string_view::npos;
    }
    // peft would load nothing from the state of a whole PeftModel, and only warn.
    if (!has_base_weights && (has_peft_prefix || !has_config)) return WeightsName("adapter_model.safetensors");
  }
  return lacks_diffusers_weights ? WeightsName("diffusion_pytorch_model.safetensors") : WeightsName();
}

ExportTraits::ExportTraits(AttachmentList attachments) {
  const auto has_weights = [&](std::string_view model, std::string_view stem) {
    return std::ranges::any_of(attachments, [&](const Attachment* attachment) {
      const std::optional<UsualName> usual = parse_usual_name(attachment->name);
      return attachment->model == model && usual && usual->stem == stem;
    });
  };
  for (const Attachment* attachment : attachments) {
    const std::string_view model = attachment->model;
    const std::string_view name = attachment->name;
    ModelTraits& traits = models[attachment->model];
    if (name == kWeightsNameAttachment) {
      traits.stated_name = WeightsName::decode(contents_of(*attachment));
    } else if (name == kConfigFile) {
      const ConfigKind kind = kind_of_config(contents_of(*attachment));
      traits.has_config = true;
      traits.is_quantized = traits.is_quantized || kind.is_quantized;
      traits.lacks_diffusers_weights = kind.is_of_diffusers && !has_weights(model, "diffusion_pytorch_model");
    } else if (name == kAdapterConfigFile) {
      traits.lacks_adapter_weights = !has_weights(model, "adapter_model");
    } else if (name == "quantize_config.json" || name == "quant_config.json" || name == "hf_quant_config.json") {
      traits.is_quantized = true;
    } else if (name == kPipelineIndex && model == kPipelineModel) {
      is_pipeline = true;
    }
  }
}

}  // namespace cairn::plugin::hf_export
