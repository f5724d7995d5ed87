#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "cairn/plugin/host.hpp"
#include "cairn/plugin/loading.hpp"
#include "shards/read_batch.h"
#include "zero_sharded/layout.h"

namespace cairn::plugin::zero_sharded {

/// Opens only the files of the ranks that wrote something that is asked for.
class Reader {
 public:
  Reader(Host host, Source source, Catalog catalog) : host_(host), source_(source), catalog_(catalog) {}

  void read(Requests requests);

 private:
  /// The shards of one rank and file stem that have been opened so far.
  struct RankFiles {
    std::deque<TensorFile> shards;
    std::unordered_map<std::string_view, const TensorFile*> by_key;
  };

  ReplicaChoice choice_for(const Tensor& tensor);
  const TensorFile& file_of(const Tensor& tensor, uint32_t rank);
  StoredSlice find(const Tensor& tensor, Slice slice, uint32_t rank);

  Host host_;
  Source source_;
  Catalog catalog_;
  std::map<std::string, ReplicaChoices> choices_;                // by model
  std::map<std::pair<std::string, uint32_t>, RankFiles> files_;  // by file stem and rank
};

}  // namespace cairn::plugin::zero_sharded
