#include "torch_files/dcp.h"

#include <map>
#include <set>
#include <utility>

#include "cairn/inner_path.hpp"
#include "cairn/limits.hpp"
#include "cairn/tiling.hpp"
#include "torch_files/saved_file.h"

namespace cairn::plugin::torch_files {
namespace {

const Value& fields_of(const Value& object) {
  if (object.expect(Kind::object).state == nullptr) throw Malformed("an object has no fields");
  // Fields are searched one by one.
  if (object.state->items.size() > 200) throw Malformed("an object has too many fields");
  return *object.state;
}

/// Null for a field that is absent or None.
const Value* optional_field(const Value& fields, std::string_view name) {
  const Value* field = fields.find(name);
  return field != nullptr && field->kind != Kind::none ? field : nullptr;
}

View open_dcp_chunk(const Source& source, const Stretch& item, Dtype dtype, const Shape& extent) {
  Values values;
  const Value& saved = read_archive(source, item, values);
  if (saved.kind != Kind::tensor || saved.tensor->dtype != dtype || saved.tensor->shape != extent) {
    throw Error(CAIRN_DAMAGED, source.path(item.file) + " does not have the tensor at byte " +
                                   std::to_string(item.offset) + " that .metadata says; they are from different " +
                                   "saves, so use another checkpoint");
  }
  View view = saved.tensor->chunks.front().view;
  // Until then, the storage keeps its archive open.
  view.storage->find_start();
  return view;
}

/// Where the items lie, by their keys in the flattened state dict and their chunks' offsets.
class DcpItems {
 public:
  DcpItems(const Source& source, const Value& storage_data) : source_(source) {
    for (size_t i = 0; i < storage_data.expect(Kind::dict).items.size(); i += 2) {
      const Value& index = fields_of(*storage_data.items[i]);
      const Value* offset = optional_field(index, "offset");
      items_.emplace(Key(index.at("fqn").expect(Kind::text).text, offset != nullptr ? offset->as_shape() : Shape()),
                     checked_stretch(fields_of(*storage_data.items[i + 1])));
    }
  }

  const Stretch& at(std::string_view key, const Shape& offset) const {
    const auto found = items_.find({key, offset});
    if (found == items_.end()) throw Malformed("it does not say where " + std::string(key) + " lies");
    return found->second;
  }

 private:
  using Key = std::pair<std::string_view, Shape>;

  Stretch checked_stretch(const Value& info) {
    if (const Value* transforms = optional_field(info, "transform_descriptors")) {
      throw Error(CAIRN_INVALID, source_.path() + " was written through the extension " +
                                     std::string(transforms->at(0).expect(Kind::text).text) + ", which Cairn cannot " +
                                     "undo; turn it into one file with `python -m " +
                                     "torch.distributed.checkpoint.format_utils dcp_to_torch FOLDER FILE`");
    }
    const std::string_view file = info.at("relative_path").expect(Kind::text).text;
    if (file.size() > kMaxNameSize || !stays_inside(file)) throw Malformed("it names a file outside its folder");
    Stretch item{std::string(file), static_cast<uint64_t>(info.at("offset").as_count()),
                 static_cast<uint64_t>(info.at("length").as_count())};
    if (item.offset + item.size > size_of(item.file)) {
      throw Error(CAIRN_DAMAGED, source_.path(item.file) + " is cut short: it has " +
                                     std::to_string(size_of(item.file)) + " bytes, and .metadata lists more; copy " +
                                     "it again, or use another checkpoint");
    }
    return item;
  }

  uint64_t size_of(const std::string& file) {
    if (const auto known = sizes_.find(file); known != sizes_.end()) return known->second;
    if (const std::optional<uint64_t> size = source_.find(file)) return sizes_[file] = *size;
    throw Error(CAIRN_DAMAGED, "the shard " + source_.path(file) + " is missing, though .metadata lists it; gather " +
                                   "the files of all ranks in this folder");
  }

  Source source_;
  std::map<Key, Stretch> items_;
  std::map<std::string, uint64_t> sizes_;
};

Value* make_dcp_tensor(const Source& source, std::string_view key, const Value& fields, const DcpItems& items,
                       Values& values) {
  const Value& properties = fields_of(fields.at("properties"));
  const Value& type = properties.kind == Kind::dict ? properties.at("dtype") : properties.at(0);
  const std::optional<Dtype> dtype = dtype_of_global(type.expect(Kind::global));
  if (!dtype) return values.unreadable("a tensor of " + std::string(type.text) + ", a dtype that Cairn lacks");

  StoredTensor tensor{.dtype = *dtype, .shape = fields.at("size").as_shape()};
  if (!checked_element_count(tensor.shape)) throw Malformed(std::string(key) + " has an impossible shape");
  const SliceHasher hasher;
  uint64_t covered = 0;
  std::set<Shape> offsets;
  for (const Value* chunk : fields.at("chunks").expect(Kind::sequence).items) {
    Slice box{fields_of(*chunk).at("offsets").as_shape(), fields_of(*chunk).at("sizes").as_shape()};
    values.charge(1 + box.offset.size() + box.extent.size());
    if (checked_element_count(box.extent) == 0) continue;
    if (!box.fits(tensor.shape)) throw Malformed("a chunk of " + std::string(key) + " lies outside it");
    // Some planners list a replica once for each rank that has it.
    if (!offsets.insert(box.offset).second) continue;
    box.end = element_count(box.extent);
    covered = SliceHasher::add(covered, hasher.of(box));
    const Stretch& item = items.at(key, box.offset);
    if (item.size == box.count() * element_size(*dtype)) {
      throw Error(CAIRN_INVALID, source.path() + " has its tensors as safetensors inside its .distcp files, which " +
                                     "Cairn does not read; save it again without `serialization_format`");
    }
    const auto open = [source, item, dtype = *dtype, extent = box.extent] {
      return open_dcp_chunk(source, item, dtype, extent);
    };
    tensor.chunks.push_back({.offset = box.offset, .extent = box.extent, .open = open});
  }
  if (covered != hasher.of(Slice::whole(tensor.shape))) {
    return values.unreadable("a tensor whose chunks do not cover it exactly once");
  }
  return values.tensor(std::move(tensor));
}

/// Puts values back at the paths from which DCP's planner took them.
class Unflattener {
 public:
  explicit Unflattener(Values& values) : values_(values), root_(values.dict()) {}

  Value& root() const { return *root_; }

  /// A step is a dict's key if it is text, and else a list's index.
  void put(std::span<Value* const> path, Value* value) {
    if (path.empty() || path.size() > kMaxNesting) throw Malformed("a value has an impossible path");
    Value* container = root_;
    for (size_t i = 0; i + 1 < path.size(); ++i) {
      Value*& next = slot(*container, *path[i]);
      if (next->kind == Kind::none) next = path[i + 1]->kind == Kind::text ? values_.dict() : values_.sequence("list");
      container = next;
    }
    Value*& last = slot(*container, *path.back());
    if (last->kind != Kind::none) throw Malformed("two values have one path");
    last = value;
  }

 private:
  Value*& slot(Value& container, const Value& step) {
    if (step.kind != Kind::text) {
      const auto index = static_cast<size_t>(step.as_count());
      if (index > kMaxEntries) throw Malformed("a list is too long");
      if (index >= container.expect(Kind::sequence).items.size()) {
        values_.charge(index - container.items.size());
        container.items.resize(index + 1, values_.add({}));
      }
      return container.items[index];
    }
    const auto [found, is_new] = places_.try_emplace({&container.expect(Kind::dict), step.text});
    if (is_new) {
      values_.put(container, values_.keep(std::string(step.text)), values_.add({}));
      found->second = container.items.size() - 1;
    }
    return container.items[found->second];
  }

  Values& values_;
  Value* root_;
  std::map<std::pair<const Value*, std::string_view>, size_t> places_;
};

std::map<std::string_view, const Value*> paths_before_flattening(const Value& metadata) {
  std::map<std::string_view, const Value*> paths;
  const Value* planner_data = metadata.find("planner_data");
  if (planner_data == nullptr || planner_data->kind != Kind::dict) return paths;
  for (size_t i = 0; i < planner_data->items.size(); i += 2) {
    // A planner of the user's may keep anything here.
    const Value* path = planner_data->items[i + 1];
    if (path->kind == Kind::sequence) paths.emplace(planner_data->items[i]->text, path);
  }
  return paths;
}

void require_dcp_metadata(const Source& source) {
  if (source.find(kDcpMetadata)) return;
  if (source.find("__0.metadata")) {
    throw Error(CAIRN_INVALID, source.path() + " has metadata only for each rank alone; load it in PyTorch, and save " +
                                   "it again without `use_collectives=False`");
  }
  throw Error(CAIRN_DAMAGED, source.path() + " has .distcp files but no .metadata. Either the save did not finish, " +
                                 "or a copy left that hidden file out; copy it too, or use another checkpoint");
}

}  // namespace

Value& read_dcp(const Source& source, Values& values) try {
  require_dcp_metadata(source);
  // With many ranks the metadata is large, so it is not kept.
  Values scratch;
  const Storages none{[](std::string_view) -> std::shared_ptr<Storage> { throw Malformed("it holds a tensor"); }};
  const Value* root = &read_pickle(source.contents(kDcpMetadata, kMaxPickleSize), none, scratch);
  const Value& metadata = fields_of(*root);
  const DcpItems items(source, metadata.at("storage_data"));
  const std::map<std::string_view, const Value*> paths = paths_before_flattening(metadata);

  Unflattener state(values);
  const std::span<Value* const> entries = metadata.at("state_dict_metadata").expect(Kind::dict).items;
  for (size_t i = 0; i < entries.size(); i += 2) {
    const std::string_view key = entries[i]->expect(Kind::text).text;
    const Value& entry = entries[i + 1]->expect(Kind::object);
    Value* value = entry.text.ends_with(".BytesStorageMetadata")
                       ? &read_archive(source, items.at(key, {}), values)
                       : make_dcp_tensor(source, key, fields_of(entry), items, values);
    const auto path = paths.find(key);
    state.put(path != paths.end() ? path->second->items : entries.subspan(i, 1), value);
  }
  return state.root();
} catch (const Malformed& problem) {
  report_malformed(source.path(kDcpMetadata), problem);
}

}  // namespace cairn::plugin::torch_files
