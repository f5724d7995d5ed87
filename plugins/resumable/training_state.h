// The options, file names and checks that ddp_full and zero_sharded share.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "shards/shards.h"

namespace cairn::plugin {

struct WriterOptions {
  static constexpr std::array kDeclared{
      kMaxShardSizeOption,
      text_option("writers", "all", "Balance what several ranks hold over them, or write it from the first replica",
                  "all|rank0"),
      text_option("compression", "none", "How tensor files are compressed, without loss; `cairn convert` undoes it",
                  "none|planes"),
  };

  WriterOptions(Host host, const Options& options);

  uint64_t max_shard_size;
  bool first_replica_only;
  CreateFile create_file;
};

/// How the names of the files that may hold a tensor start: MODEL/model, MODEL/optim or MODEL/extra.
/// Keeping these apart lets weights load without touching optimizer state.
std::string file_stem(const Tensor& tensor);

/// Gives MODEL/index.json.
std::string index_file(const std::string& model);

/// The tensors that have data of their own, in order. Throws for one that safetensors cannot hold.
std::vector<uint64_t> stored_tensors(const Catalog& catalog);

/// Throws for a folder with no manifest: the tensor files alone cannot resume a run.
Catalog required_catalog(const Open& open);

/// Tied tensors are stored once, so a reader with no manifest needs their other names. For each of those,
/// this adds the metadata "tied:OTHER" = KEY to the entry that `describe` gives.
DescribeItem with_tied_names(const Catalog& catalog, DescribeItem describe);

}  // namespace cairn::plugin
