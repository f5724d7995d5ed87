#include "zero_sharded/layout.h"

#include <numeric>
#include <optional>

#include "json/json.h"
#include "resumable/frozen.h"

namespace cairn::plugin::zero_sharded {
namespace {

/// The part that has a tensor's first element.
struct FirstPart {
  uint32_t replicas_id = 0;
  uint32_t replica_count = 0;
  int64_t elements = 0;
};

std::optional<FirstPart> first_part(const Catalog& catalog, uint64_t tensor) {
  const Shape shape = shape_of(catalog[tensor]);
  if (element_count(shape) == 0) return std::nullopt;
  const Slice first{Shape(shape.size(), 0), Shape(shape.size(), 1), 0, 1};
  std::optional<FirstPart> found;
  catalog.visit_parts(tensor, first, [&](const Part& part) {
    for_each_shared_run(Slice::from_abi(part.slice, shape.size()), first, [&](const Run&) {
      found = FirstPart{part.replicas.id, part.replicas.count, part.slice.end - part.slice.begin};
    });
    return !found;
  });
  return found;
}

}  // namespace

std::string shard_file(const std::string& stem, uint32_t rank, size_t shard) {
  return stem + "-rank" + std::to_string(rank) + "-shard" + std::to_string(shard) + ".safetensors";
}

Entry slice_entry(const Tensor& tensor, const Slice& slice) {
  std::string place = R"({"shape":)" + json_array(shape_of(tensor));
  place.append(R"(,"offset":)").append(json_array(slice.offset));
  place.append(R"(,"extent":)").append(json_array(slice.extent));
  place.append(R"(,"begin":)").append(std::to_string(slice.begin));
  place.append(R"(,"end":)").append(std::to_string(slice.end)).append("}");
  const bool is_whole_box = slice.count() == element_count(slice.extent);
  return {.key = tensor.key,
          .dtype = tensor.dtype,
          .shape = is_whole_box ? slice.extent : Shape{slice.count()},
          .metadata = {{std::string("slice:") + tensor.key, place}}};
}

uint32_t writer_of(const Part& part, ReplicaChoice choice) {
  if (part.replicas.count == 0) throw Error(CAIRN_DAMAGED, "the catalog has a slice that no rank holds");
  return part.replicas.ranks[choice % part.replicas.count];
}

std::vector<ReplicaChoice> balanced_choices(const Catalog& catalog, std::span<const uint64_t> tensors) {
  // Looking at every part would cost tensors times ranks. The first stands for the rest: meshes are
  // regular, so what balances one set of replicas balances those beside it.
  struct Group {
    std::vector<uint64_t> tensors;
    std::vector<WriteJob> jobs;
  };
  std::vector<ReplicaChoice> every_choice(catalog.world_size());
  std::iota(every_choice.begin(), every_choice.end(), ReplicaChoice{0});
  std::map<uint32_t, Group> groups;  // by the id of the replicas
  for (const uint64_t i : tensors) {
    const std::optional<FirstPart> part = first_part(catalog, i);
    if (!part) continue;
    // The size of a frozen part decides how many replicas get a file. For the others, only proportions matter.
    const int64_t elements = is_frozen(catalog[i]) ? part->elements : element_count(shape_of(catalog[i]));
    Group& group = groups[part->replicas_id];
    group.tensors.push_back(i);
    group.jobs.push_back({static_cast<uint64_t>(elements) * element_size(catalog[i].dtype),
                          {every_choice.data(), part->replica_count, part->replicas_id}});
  }

  std::vector<ReplicaChoice> choices(catalog.size(), 0);
  for (const auto& [id, group] : groups) {
    const std::vector<ReplicaChoice> chosen = balance_frozen_apart(catalog, group.tensors, group.jobs);
    for (size_t i = 0; i < chosen.size(); ++i) choices[group.tensors[i]] = chosen[i];
  }
  return choices;
}

std::string encode_index(const ReplicaChoices& choices) {
  JsonMembers members;
  for (const auto& [key, choice] : choices) members.emplace(key, std::to_string(choice));
  return json_file({{"replica", json_object(members)}});
}

ReplicaChoices read_index(const Source& source, const std::string& index) {
  const std::string path = source.path(index);
  ReplicaChoices choices;
  walk_json(source.contents(index, kMaxJsonSize), path, [&](const JsonPath& at, const JsonValue& value) {
    if (at[0] != "replica" || at.size() != 2) return;
    if (value.kind != JsonValue::kCount || value.count > UINT32_MAX) {
      throw Error(CAIRN_DAMAGED, path + " has no valid replica for the tensor '" + at[1] + "'; use another checkpoint");
    }
    choices.emplace(at[1], static_cast<ReplicaChoice>(value.count));
  });
  return choices;
}

}  // namespace cairn::plugin::zero_sharded
