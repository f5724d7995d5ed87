// An input is JSON that lies beside tensor files: either kind of index, or a config.json to be amended.
#include <filesystem>

#include "fuzz/target.h"
#include "json/json.h"
#include "model_folder/weight_map.h"
#include "zero_sharded/layout.h"

namespace cairn::fuzz {
namespace {

namespace zero_sharded = plugin::zero_sharded;

/// A folder in which every file has the same text.
class TextFolder {
 public:
  explicit TextFolder(std::string_view text) : text_(text) {}
  TextFolder(const TextFolder&) = delete;

  plugin::Source source() const { return plugin::Source(abi_); }

 private:
  static cairn_status size(void* text, const char* /*name*/, uint64_t* size, cairn_message* /*message*/) {
    *size = static_cast<std::string_view*>(text)->size();
    return CAIRN_OK;
  }

  static cairn_status read(void* text, const char* /*name*/, const cairn_range* ranges, uint64_t count,
                           cairn_message* /*message*/) {
    for (const cairn_range& range : std::span(ranges, count)) {
      static_cast<std::string_view*>(text)->copy(static_cast<char*>(range.destination), range.count, range.offset);
    }
    return CAIRN_OK;
  }

  std::string_view text_;
  cairn_source abi_{sizeof(cairn_source), "memory", &text_, size, read, nullptr};
};

void check_weight_map(std::string_view text) {
  for (const auto& [key, file] : plugin::read_weight_map(TextFolder(text).source(), "actor/index.json")) {
    require(std::filesystem::path(file.c_str()).lexically_normal().string() == file && file.starts_with("actor/"),
            "a shard lies in its index's folder");
  }
}

void check_choices(const zero_sharded::ReplicaChoices& choices) {
  const std::string again = zero_sharded::encode_index(choices);
  require(zero_sharded::read_index(TextFolder(again).source(), "index.json") == choices, "an index reads back");
}

std::string amended(std::string_view config) { return plugin::with_members(config, "config", {{"dtype", "\"x\""}}); }

}  // namespace

std::vector<std::string> seeds() {
  return {R"({"metadata": {"total_size": 8}, "weight_map": {"a": "model-1.safetensors", "b": "sub/2.safetensors"}})",
          zero_sharded::encode_index({{"w", 0}, {"w:exp_avg", 3}}),
          R"({"dtype": "float32", "eps": 1e-05, "rope": {"factor": [1, -2.5]}, "bias": false, "pad": null})"};
}

void run(std::string_view input) {
  plugin_accepts([&] { check_weight_map(input); });
  zero_sharded::ReplicaChoices choices;
  if (plugin_accepts([&] { choices = zero_sharded::read_index(TextFolder(input).source(), "index.json"); })) {
    check_choices(choices);
  }
  std::string config;
  if (plugin_accepts([&] { config = amended(input); })) require(amended(config) == config, "amending twice is once");
}

}  // namespace cairn::fuzz
