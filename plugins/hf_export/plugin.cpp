// Weights as a Hugging Face model folder. docs/formats.md has the layout.

#include "cairn/plugin.hpp"

#include <algorithm>
#include <vector>

#include "compression/compression.h"
#include "hf_export/find_weights.h"
#include "hf_export/header_metadata.h"
#include "hf_export/layout.h"
#include "hf_export/reader.h"
#include "hf_export/side_files.h"
#include "hf_export/unpack.h"
#include "model_folder/weight_map.h"
#include "shards/balance.h"

namespace cairn::plugin::hf_export {
namespace {

uint32_t parse_delta(const std::string& option) {
  if (option == "base_model") return CAIRN_BASE_FOLDER;
  if (option == "last_full") return CAIRN_BASE_LAST_FULL;
  return CAIRN_BASE_NONE;
}

/// Only planes can hold differences. With `delta` it replaces the default, "zstd", so that no second option is needed.
std::string compression_for(const Options& options) {
  if (options.text("delta") == "none") return options.text("compression");
  if (options.text("compression") != "none") return "planes";
  throw Error(CAIRN_INVALID, R"(a delta is always compressed; remove either `delta` or `compression = "none"`)");
}

/// A shard goes to a holder of its largest tensor, so that the host has the least to gather.
WriteJob job_for(const Catalog& catalog, const Shard& shard) {
  const Item& largest = *std::ranges::max_element(shard.items, {}, &Item::byte_count);
  WriteJob job{.candidates = catalog[largest.tensor].holders};
  for (const Item& item : shard.items) job.bytes += item.byte_count();
  return job;
}

class HfExport {
 public:
  static constexpr Info kInfo{.name = "hf_export",
                              .version = CAIRN_VERSION,
                              .description = "Weights as a Hugging Face model folder, compressed or plain",
                              .nested_attachments = true};
  static constexpr std::array kOptions{
      text_option("dtype", "keep", "What floating-point tensors are cast to",
                  "keep|fp32|bf16|fp16|float32|bfloat16|float16"),
      kMaxShardSizeOption,
      text_option("compression", "zstd", "How tensor files are compressed; `cairn unpack` undoes it",
                  "none|zstd|planes"),
      integer_option("level", "1", "The zstd level; higher ones are slower, and gain little on weights", -7, 19),
      text_option("delta", "none", "What to store differences from; a delta is always compressed as planes",
                  "none|base_model|last_full"),
      integer_option("full_every", "10", "With delta = last_full, one export in this many is full; 0 means the first",
                     0, INT64_MAX),
      text_option("base_model", "", "The base model's folder; by default, the one that the model came from"),
      text_option("tokenizer", "", "A folder to take the tokenizer from; by default, the base model's"),
      text_option("processor", "", "A folder to take the processor from; by default, the base model's"),
      text_option("keep_dtype", "", "What `dtype` leaves alone: wider, none, or patterns of names with commas between"),
  };

  HfExport(Host host, const Options& options)
      : host_(host),
        warnings_(host),
        casting_(options.text("dtype"), options.text("keep_dtype")),
        max_shard_size_(options.size("max_shard_size")),
        base_kind_(parse_delta(options.text("delta"))),
        full_every_(static_cast<uint64_t>(options.integer("full_every"))),
        base_model_(options.text("base_model")),
        side_files_(host, base_model_, options.text("tokenizer"), options.text("processor")),
        create_(compressed_files(host, compression_for(options), static_cast<int>(options.integer("level")))) {}

  BaseChoice choose_base() const {
    return {base_kind_, base_model_.empty() ? nullptr : base_model_.c_str(), full_every_};
  }

  void preview_attachments(AttachmentList attachments) {
    metadata_ = metadata_for_headers(attachments);
    traits_ = ExportTraits(attachments);
    if (!side_files_.base_has_config()) return;
    // A bare file that is given a config is meant to become a model that transformers loads.
    for (auto& [model, traits] : traits_.models) {
      if (traits.has_config || !traits.stated_name) continue;
      traits.has_config = traits.stated_name->is_usual();
      if (!traits.has_config) traits.stated_name.reset();
    }
  }

  void plan(const Plan& plan) {
    casting_.refuse_quantized(plan.catalog(), traits_);
    const std::vector<ModelLayout> layouts = lay_out(plan.catalog(), casting_, max_shard_size_, metadata_, traits_);
    if (plan.rank() == 0) {
      warnings_.warn(casting_.warning(plan.catalog()));
      warnings_.warn(casting_.warning_of_scales(plan.catalog()));
      warn_of_surprises(plan.catalog(), layouts, max_shard_size_, traits_, warnings_);
    }
    if (plan.rank() == 0 && layouts.empty()) host_.warn("the export will be empty: none of its models has weights");

    std::vector<const Shard*> shards;
    std::vector<WriteJob> jobs;
    for (const ModelLayout& layout : layouts) {
      for (const Shard& shard : layout.shards) {
        shards.push_back(&shard);
        jobs.push_back(job_for(plan.catalog(), shard));
      }
    }
    const std::vector<uint32_t> writers = balance(jobs);
    for (size_t i = 0; i < shards.size(); ++i) {
      if (writers[i] == plan.rank()) plan_shard(plan, *shards[i]);
    }
  }

  void save(const Save& save) const {
    write_shards(save, [&](const Item& item) { return whole_tensor_entry(save.catalog(), item); }, create_, metadata_);
  }

  void finalize(const Finalize& finalize) {
    const std::vector<ModelLayout> layouts = lay_out(finalize.catalog(), casting_, max_shard_size_, metadata_, traits_);
    for (const ModelLayout& layout : layouts) {
      if (layout.shards.size() > 1) {
        finalize.sink().write(layout.folder + layout.name.index_file(),
                              encode_weight_map(finalize.catalog(), layout.shards));
      }
    }
    side_files_.write(finalize, layouts, metadata_, traits_.is_pipeline, warnings_);
  }

  bool probe(const Source& source) const { return looks_like_model_folder(source); }

  Reader open(const Open& open) const { return {host_, open}; }

  void unpack(const Source& source, const Sink& sink) const { unpack_folder(host_, source, sink); }

 private:
  Host host_;
  Warnings warnings_;
  Casting casting_;
  uint64_t max_shard_size_;
  uint32_t base_kind_;
  uint64_t full_every_;
  std::string base_model_;
  SideFileWriter side_files_;
  CreateFile create_;
  MetadataByModel metadata_;
  ExportTraits traits_;  ///< empty in a run, whose attachments are not known when it plans
};

}  // namespace
}  // namespace cairn::plugin::hf_export

CAIRN_EXPORT_PLUGIN(cairn::plugin::hf_export::HfExport)
