#include "fuzz/torch_samples.h"

#include <libdeflate.h>

#include <nlohmann/json.hpp>
#include <set>

#include "fuzz/target.h"
#include "torch_files/reader.h"

namespace cairn::fuzz {
namespace {

using Bytes = std::string;
using Files = std::map<std::string, std::string>;
using namespace std::string_literals;

Bytes little_endian(uint64_t number, size_t width) { return {reinterpret_cast<const char*>(&number), width}; }

// Pieces of pickles.
Bytes text(const Bytes& value) { return "\x8c" + little_endian(value.size(), 1) + value; }
Bytes count(uint64_t value) { return value < 256 ? "K" + little_endian(value, 1) : "M" + little_endian(value, 2); }
Bytes tuple(const Bytes& items) { return "(" + items + "t"; }
Bytes list(const Bytes& items) { return "](" + items + "e"; }
Bytes dict(const Bytes& items) { return "}(" + items + "u"; }
Bytes global(const Bytes& module, const Bytes& name) { return "c" + module + "\n" + name + "\n"; }
Bytes call(const Bytes& module, const Bytes& name, const Bytes& with) {
  return global(module, name) + tuple(with) + "R";
}
Bytes object(const Bytes& module, const Bytes& name, const Bytes& state) {
  return global(module, name) + ")\x81" + state + "b";
}
Bytes archive(const Bytes& members) { return object("__torch__", "Module", dict(members)); }
Bytes pickle(const Bytes& value) { return "\x80\x04" + value + "."; }

Bytes view(const Bytes& type, const Bytes& shape, const Bytes& strides) {
  return tuple(text("storage") + global("torch", type) + text("0") + text("cpu") + count(16)) + "Q" + count(1) +
         tuple(shape) + tuple(strides) + "\x89}";
}

Bytes tensor(const Bytes& strides = count(3) + count(1)) {
  return call("torch._utils", "_rebuild_tensor_v2", view("FloatStorage", count(2) + count(3), strides));
}

Bytes python_values() {
  const Bytes dtype = call("numpy", "dtype", text("i2")) + tuple(count(3) + text("<")) + "b";
  const Bytes bytes = call("_codecs", "encode", text("a\xc3\xbf") + text("latin1"));
  return list("N\x88G\x7f\xf0\0\0\0\0\0\0\x8a\x09zzzzzzzz\xffJ\xff\xff\xff\xff"s + "\x8f(" + count(1) + "\x90" +
              call("collections", "Counter", dict(count(1) + count(2))) + call("collections", "deque", "]" + count(2)) +
              call("collections", "defaultdict", global("builtins", "list")) + call("builtins", "bytearray", bytes) +
              call("builtins", "range", count(0) + count(3) + count(1)) + call("pathlib", "PosixPath", text("a")) +
              call("torch", "device", text("cuda") + count(0)) +
              call("numpy.core.multiarray", "scalar", dtype + bytes) +
              call("numpy.core.multiarray", "_reconstruct", "") +
              tuple(count(1) + tuple(count(1)) + dtype + "\x89" + bytes) + "b" + object("argparse", "Namespace", "}"));
}

Bytes libtorch_optimizer() {
  const Bytes group = archive(text("params/0") + text("77") + text("options") + archive(text("lr") + count(1)));
  return archive(text("pytorch_version") + text("1.5.0") + text("state") +
                 archive(text("77") + archive(text("sum") + tensor())) + text("param_groups") +
                 archive(text("param_groups/0") + group));
}

Bytes dcp_object(const Bytes& name, const Bytes& fields) { return object("dcp", name, dict(fields)); }

Bytes zip_of(const Files& entries, bool with_crcs) {
  Bytes data;
  Bytes directory;
  for (const auto& [name, contents] : entries) {
    const uint32_t crc = with_crcs ? libdeflate_crc32(0, contents.data(), contents.size()) : 0;
    // From the version that is needed to the length of the extra field, both headers are the same.
    const Bytes shared = Bytes(10, '\0') + little_endian(crc, 4) + little_endian(contents.size(), 4) +
                         little_endian(contents.size(), 4) + little_endian(name.size(), 4);
    directory.append("PK\1\2\0\0"s).append(shared).append(10, '\0').append(little_endian(data.size(), 4)).append(name);
    data.append("PK\3\4").append(shared).append(name).append(contents);
  }
  return data + directory + "PK\5\6\0\0\0\0"s + little_endian(entries.size(), 2) + little_endian(entries.size(), 2) +
         little_endian(directory.size(), 4) + little_endian(data.size(), 4) + little_endian(0, 2);
}

/// The host's side of the ABI, for files in memory.
struct MemoryHost {
  struct Added {
    Dtype dtype;
    Shape shape;
  };

  const Files& files;
  std::vector<Added> tensors;
  std::set<std::pair<std::string, std::string>> names;

  static MemoryHost& of(void* context) { return *static_cast<MemoryHost*>(context); }

  static cairn_status parallel_for(uint64_t count, cairn_status (*task)(void*, uint64_t, cairn_message*), void* user,
                                   cairn_message* message) {
    cairn_status status = CAIRN_OK;
    for (uint64_t i = 0; i < count && status == CAIRN_OK; ++i) status = task(user, i, message);
    return status;
  }

  static cairn_status file_size(void* context, const char* name, uint64_t* size, cairn_message*) {
    if (!of(context).files.contains(name)) return CAIRN_NOT_FOUND;
    *size = of(context).files.at(name).size();
    return CAIRN_OK;
  }

  static cairn_status read(void* context, const char* name, const cairn_range* ranges, uint64_t count, cairn_message*) {
    const std::string& file = of(context).files.at(name);
    for (const cairn_range& range : std::span(ranges, count)) {
      require(range.offset <= file.size() && range.count <= file.size() - range.offset, "a read lies within its file");
      file.copy(static_cast<char*>(range.destination), range.count, range.offset);
    }
    return CAIRN_OK;
  }

  static cairn_status list(void* context, cairn_status (*visit)(void*, const char*), void* user, cairn_message*) {
    for (const auto& [name, contents] : of(context).files) visit(user, name.c_str());
    return CAIRN_OK;
  }

  static cairn_status add_tensor(void* context, const cairn_tensor* tensor, cairn_message*) {
    require(of(context).names.emplace(tensor->model, tensor->name).second, "no two tensors have one name");
    of(context).tensors.push_back({tensor->dtype, Shape(tensor->shape, tensor->shape + tensor->dimensions)});
    return CAIRN_OK;
  }
};

void read_whole_and_in_two(plugin::torch_files::Reader& reader, uint64_t index, const MemoryHost::Added& tensor) {
  const int64_t total = checked_element_count(tensor.shape).value();
  if (total == 0 || total > 4096) return;
  const uint64_t width = element_size(tensor.dtype);
  const auto read = [&](int64_t begin, int64_t end) {
    Bytes bytes((end - begin) * width, '\0');
    const Slice slice{Shape(tensor.shape.size(), 0), tensor.shape, begin, end};
    const plugin::Request request{sizeof request, index, slice.abi(), bytes.data()};
    const std::array requests{&request};
    if (begin < end) reader.read(requests);
    return bytes;
  };
  require(read(0, total / 3) + read(total / 3, total) == read(0, total), "slices agree with the whole");
}

}  // namespace

std::vector<std::string> saved_pickles() {
  const Bytes flags = dict(text("conj") + "\x88" + text("neg") + "\x88");
  const Bytes untyped = view("UntypedStorage", count(2), count(0)) + global("torch", "complex64") + flags;
  const Bytes weights = call("collections", "OrderedDict", "") + "(" + text("a.weight") + tensor(count(1) + count(2)) +
                        text("b") + call("torch._utils", "_rebuild_tensor_v3", untyped) + "u";
  const Bytes layer =
      object("torch.nn", "Linear",
             dict(text("_parameters") + dict(text("w") + call("torch._utils", "_rebuild_parameter", tensor())) +
                  text("_buffers") + "}" + text("_modules") + "}"));
  return {pickle(weights), pickle(dict(text("model") + weights + text("rest") + python_values())),
          pickle(dict(text("g") + weights + "\x94" + text("d") + "h\0"s + text("e") + layer)),
          pickle(archive(text("model") + archive(text("fc") + archive(text("weight") + tensor())) + text("optimizer") +
                         libtorch_optimizer()))};
}

std::string dcp_shard() { return archive_with(pickle(tensor()), true); }

std::string dcp_metadata() {
  const Bytes item = dcp_object("_StorageInfo", text("relative_path") + text("0.distcp") + text("offset") + count(0) +
                                                    text("length") + count(dcp_shard().size()));
  Bytes chunks;
  Bytes items = dcp_object("MetadataIndex", text("fqn") + text("b")) + item;
  const auto add_chunk = [&](uint64_t column) {
    const Bytes offset = call("torch", "Size", tuple(count(0) + count(column)));
    chunks += dcp_object("Chunk", text("offsets") + offset + text("sizes") + tuple(count(2) + count(3)));
    items += dcp_object("MetadataIndex", text("fqn") + text("w") + text("offset") + offset) + item;
  };
  add_chunk(0);
  add_chunk(3);
  const Bytes weight =
      dcp_object("Tensor", text("properties") + object("dcp", "Properties", tuple(global("torch", "float32"))) +
                               text("size") + tuple(count(2) + count(6)) + text("chunks") + list(chunks));
  const Bytes paths = text("w") + tuple(text("model") + text("w")) + text("b") + tuple(text("list") + count(1));
  return pickle(
      dcp_object("Metadata", text("state_dict_metadata") +
                                 dict(text("w") + weight + text("b") + dcp_object("BytesStorageMetadata", "")) +
                                 text("planner_data") + dict(paths) + text("storage_data") + dict(items)));
}

std::string archive_with(const std::string& pickle, bool with_crcs, const std::string& byte_order) {
  Bytes storage;
  for (char byte = 0; byte < 64; ++byte) storage += byte;
  return zip_of({{"a/byteorder", byte_order}, {"a/data.pkl", pickle}, {"a/data/0", storage}}, with_crcs);
}

bool read_torch_folder(const Files& files, const char* named_file) {
  MemoryHost memory{files};
  const cairn_host host{sizeof host, 1, [](uint32_t, const char*) {}, MemoryHost::parallel_for};
  const cairn_source source{sizeof source,    "memory",         &memory,   MemoryHost::file_size,
                            MemoryHost::read, MemoryHost::list, named_file};
  const cairn_open open{sizeof open, &source, nullptr, &memory, MemoryHost::add_tensor};
  return plugin_accepts([&] {
    plugin::torch_files::Reader reader{plugin::Host(host), plugin::Open(open)};
    require(reader.foreign_contents().empty() || nlohmann::json::accept(reader.foreign_contents()),
            "the contents are JSON");
    for (size_t i = 0; i < std::min<size_t>(memory.tensors.size(), 32); ++i) {
      read_whole_and_in_two(reader, i, memory.tensors[i]);
    }
  });
}

}  // namespace cairn::fuzz
