#include "store/links.h"

#include <algorithm>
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

/// git-annex and DVC keep a folder's files in these, by their hashes too.
bool is_in_content_store(const Path& inner) {
  const std::string text = "/" + inner.string();
  return text.find("/.git/annex/objects/") != std::string::npos || text.find("/.dvc/cache/") != std::string::npos;
}

bool has_hidden_part(const Path& inner) {
  return std::ranges::any_of(inner, [](const Path& part) { return part != "." && part.string().starts_with('.'); });
}

/// "pytorch_model.bin", a shard or a variant of it, or a piece of a PyTorch Distributed Checkpoint.
bool is_pytorch_weights(const std::string& name) {
  const std::string file = Path(name).filename();
  return file.ends_with(".distcp") || file == ".metadata" || parse_usual_name(file).has_value();
}

bool is_model_config(const Path& file) {
  try {
    const Json json = parse_json(read_text(Store::local(), file, kMaxJsonSize));
    return std::ranges::any_of(
        std::initializer_list<const char*>{"model_type", "architectures", "transformers_weights", "_class_name"},
        [&](const char* key) { return json.contains(key); });
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

bool may_be_private(const Path& folder, const std::string& name) {
  // What cannot be resolved cannot be opened either, and the reader says why.
  std::error_code error;
  const Path file = std::filesystem::canonical(folder / name, error);
  if (error) return false;
  const Path root = std::filesystem::canonical(folder, error);
  if (error || file == root / name) return false;
  const bool is_inside = lies_within(file, root);
  const Path inner = file.lexically_relative(root);
  if (is_inside && !has_hidden_part(inner)) return false;
  // A link to a folder of a cache would reach files without knowing their hashes.
  if (!std::filesystem::is_regular_file(file, error)) return true;
  if (is_in_hub_cache(file, root) || (is_inside && is_in_content_store(inner))) return false;
  return Path(name).filename() != "config.json" || !is_model_config(file);
}

void refuse_link_outside(const Path& folder, const std::string& name) {
  if (is_safetensors(name) || is_weights_index(name) || is_pytorch_weights(name) || !may_be_private(folder, name))
    return;
  fail(Kind::usage,
       "{} is a link to {}, which is hidden or outside its folder. If you trust that, use a copy made with `cp -rL`.",
       (folder / name).string(), std::filesystem::weakly_canonical(folder / name).string());
}

}  // namespace cairn
