#include "zero_sharded/reader.h"

#include <vector>

#include "compression/compression.h"
#include "resumable/training_state.h"

namespace cairn::plugin::zero_sharded {
namespace {

bool overlap(const Slice& first, const Slice& second) {
  bool shared = false;
  for_each_shared_run(first, second, [&](const Run&) { shared = true; });
  return shared;
}

}  // namespace

void Reader::read(Requests requests) {
  ReadBatch batch(host_);
  for (const Request* request : requests) {
    const Tensor& tensor = catalog_[request->tensor];
    const Slice wanted = Slice::from_abi(request->slice, tensor.dimensions);
    const ReplicaChoice choice = choice_for(tensor);
    std::vector<StoredSlice> stored;
    catalog_.visit_parts(request->tensor, wanted, [&](const Part& part) {
      Slice slice = Slice::from_abi(part.slice, tensor.dimensions);
      if (overlap(slice, wanted)) stored.push_back(find(tensor, std::move(slice), writer_of(part, choice)));
      return true;
    });
    batch.add(describe(tensor) + " in " + source_.path(), tensor.dtype, wanted, request->destination, stored);
  }
  batch.finish();
}

ReplicaChoice Reader::choice_for(const Tensor& tensor) {
  auto choices = choices_.find(tensor.model);
  if (choices == choices_.end())
    choices = choices_.emplace(tensor.model, read_index(source_, index_file(tensor.model))).first;
  const auto choice = choices->second.find(tensor.key);
  if (choice != choices->second.end()) return choice->second;
  throw Error(CAIRN_DAMAGED, source_.path(index_file(tensor.model)) + " does not list " + describe(tensor) +
                                 "; use another checkpoint");
}

const TensorFile& Reader::file_of(const Tensor& tensor, uint32_t rank) {
  const std::string stem = file_stem(tensor);
  RankFiles& files = files_[{stem, rank}];
  // A rank has few shards. Trying them in order spares an index that would grow with the ranks.
  while (!files.by_key.contains(tensor.key)) {
    const std::string name = shard_file(stem, rank, files.shards.size());
    std::unique_ptr<Decoder> file = open_tensor_file(host_, source_, name);
    if (!file) {
      throw Error(CAIRN_DAMAGED, "rank " + std::to_string(rank) + "'s slice of " + describe(tensor) + " is missing: " +
                                     "there is no " + source_.path(name) + "; restore it, or use another checkpoint");
    }
    const TensorFile& shard = files.shards.emplace_back(std::move(file));
    for (const auto& [key, stored] : shard.tensors()) files.by_key.emplace(key, &shard);
  }
  return *files.by_key.at(tensor.key);
}

StoredSlice Reader::find(const Tensor& tensor, Slice slice, uint32_t rank) {
  const TensorFile& file = file_of(tensor, rank);
  const Entry expected = slice_entry(tensor, slice);
  const StoredTensor& stored = file.at(expected.key, expected.dtype, expected.shape);
  // Ranks' slices often have the same dtype and shape, so only their place shows that two files were swapped.
  const auto& [metadata_key, place] = expected.metadata.front();
  const auto found = file.metadata().find(metadata_key);
  if (found == file.metadata().end() || found->second != place) {
    throw Error(CAIRN_DAMAGED, file.decoder().path() + " holds another slice of " + describe(tensor) +
                                   " than the manifest says; use another checkpoint");
  }
  return {std::move(slice), &file.decoder(), stored.offset};
}

}  // namespace cairn::plugin::zero_sharded
