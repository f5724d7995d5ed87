#include "storage/links.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/json.h"
#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"

namespace cairn {
namespace {

/// The Hub's cache names its files by their hashes, so a link can reach only a file that its maker has.
bool is_in_hub_cache(const Path& file, const Path& folder) {
  const Path blobs = file.parent_path();
  if (blobs.filename() == "blobs" && blobs.parent_path().filename().string().starts_with("models--")) return true;
  // From CACHE/REPOSITORY/snapshots/REVISION, a file that repositories share is below CACHE/blobs.
  for (Path above = folder.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    if (above.filename() == "snapshots" && lies_within(file, above.parent_path().parent_path() / "blobs")) return true;
  }
  return false;
}

/// A little-endian u64 that is the length of a header, and then the start of that.
bool starts_as_safetensors(const Path& file) {
  std::array<std::byte, sizeof(uint64_t) + 1> start{};
  if (Storage::local().open(file, Access::buffered)->read(0, start) < start.size()) return false;
  uint64_t length = 0;
  std::memcpy(&length, start.data(), sizeof length);
  return length <= kMaxJsonSize && start.back() == std::byte{'{'};
}

bool has_any_key(const Path& file, std::initializer_list<const char*> keys) {
  const Json json = parse_json(read_text(Storage::local(), file, kMaxJsonSize));
  return std::ranges::any_of(keys, [&](const char* key) { return json.contains(key); });
}

/// Whether `file` is what a model's file of that name would be.
bool is_model_file(const Path& file, const std::string& name) {
  if (!is_regular_file(file)) return false;
  // Such a file is never copied as it is, and decoding it is the proof.
  if (is_compressed_safetensors(name)) return true;
  if (is_safetensors(name)) return starts_as_safetensors(file);
  if (is_weights_index(name)) return has_any_key(file, {"weight_map"});
  return Path(name).filename() == "config.json" &&
         has_any_key(file, {"model_type", "architectures", "transformers_weights", "_class_name"});
}

}  // namespace

bool may_be_private(const Path& folder, const std::string& name) {
  // What cannot be resolved cannot be opened either, and the reader says why.
  std::error_code error;
  const Path file = std::filesystem::canonical(folder / name, error);
  if (error) return false;
  const Path root = std::filesystem::canonical(folder, error);
  if (error || lies_within(file, root) || is_in_hub_cache(file, root)) return false;
  try {
    return !is_model_file(file, name);
  } catch (const std::exception&) {
    return true;
  }
}

void refuse_link_outside(const Path& folder, const std::string& name) {
  if (is_safetensors(name) || is_weights_index(name) || !may_be_private(folder, name)) return;
  fail(Kind::usage, "{} is a link to {}, outside its folder. If you trust that, use a copy made with `cp -rL`.",
       (folder / name).string(), std::filesystem::weakly_canonical(folder / name).string());
}

bool lies_within(const Path& inner, const Path& outer) {
  return std::ranges::mismatch(outer, inner).in1 == outer.end();
}

}  // namespace cairn
