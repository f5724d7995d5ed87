// The files beside a model's weights: its config, tokenizer and the like. To the host they are attachments.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/saving.hpp"
#include "hf_export/layout.h"
#include "hf_export/warnings.h"

namespace cairn::plugin::hf_export {

/// Contents by file name.
using SideFiles = std::map<std::string, std::string>;

class SideFileWriter {
 public:
  /// Reads the folders that the options of these names give, each of which may be empty.
  SideFileWriter(Host host, const std::string& base_model, const std::string& tokenizer, const std::string& processor);

  /// Writes each model's attachments, with a config.json that matches the exported weights. A
  /// tokenizer, processor or generation config from the options takes the place of the attached one. The base
  /// model's other files are added where the model has none of that name. Warnings name all that this changes.
  void write(const Finalize& finalize, const std::vector<ModelLayout>& layouts, const MetadataByModel& in_headers,
             bool is_pipeline, Warnings& warnings) const;

  bool base_has_config() const { return base_files_.contains(kConfigFile); }

 private:
  void write_model(const Finalize& finalize, const ModelLayout& layout, const ModelTraits& traits, SideFiles files,
                   Warnings& warnings) const;

  void take_from_base(SideFiles& files, const std::string& model, Warnings& warnings) const;

  Host host_;
  std::string base_model_;
  SideFiles base_files_;                ///< the base model's, without the components that `option_files_` has
  SideFiles option_files_;              ///< from the options `tokenizer` and `processor`
  std::vector<std::string> omissions_;  ///< a warning for each folder that has files that were not taken
};

}  // namespace cairn::plugin::hf_export
