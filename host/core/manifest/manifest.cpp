#include "manifest/manifest.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>
#include <unordered_set>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/text.h"
#include "cairn/expected_json.hpp"
#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"
#include "cairn/small_floats.hpp"
#include "manifest/markers.h"
#include "manifest/sealed.h"
#include "plugin/folder_tables.h"
#include "state/lookup.h"
#include "state/state_json.h"
#include "store/bucket.h"

namespace cairn {
namespace {

std::vector<uint64_t> blocks_from_hex(std::string_view digits) {
  std::vector<uint64_t> blocks;
  for (size_t i = 0; i < digits.size(); i += kHexDigits) {
    const auto block = from_hex(digits.substr(i, kHexDigits));
    if (!block) fail(Kind::damaged, "it has a checksum that is not {} hex digits", kHexDigits);
    blocks.push_back(*block);
  }
  return blocks;
}

Summary decode_summary(std::string_view members) {
  return summary_from_json(parse_json(take_member(members, "summary")));
}

/// An older hf_export looks for weights under one name alone, and drops the files that lie between a pipeline's parts.
bool has_later_export_layout(const Manifest& manifest) {
  if (manifest.plugin != "hf_export") return false;
  std::unordered_set<std::string_view> files;
  for (const FileRecord& file : manifest.files) files.insert(without_compression(file.name));
  const std::vector<std::string> models = models_with_weights(*manifest.catalog);
  if (models.size() > 1 && files.contains(kPipelineIndex)) return true;
  return std::ranges::any_of(models, [&](const std::string& model) {
    const std::string weights = (models.size() > 1 ? model + "/" : "") + "model.safetensors";
    return !files.contains(weights) && !files.contains(weights + ".index.json");
  });
}

/// The oldest format that will do, so that an older Cairn reads all that it can.
int format_of(const Manifest& manifest) {
  if (std::ranges::any_of(manifest.catalog->entries(), is_later_dtype, &TensorInfo::dtype) ||
      has_later_export_layout(manifest)) {
    return 4;
  }
  // Older versions of these two plugins would look for the plain files, and report the checkpoint as damaged.
  const auto is_compressed = [](const FileRecord& file) {
    return is_compressed_safetensors(file.name) && !is_host_file(file.name);
  };
  if ((manifest.plugin == "ddp_full" || manifest.plugin == "zero_sharded") &&
      std::ranges::any_of(manifest.files, is_compressed)) {
    return 3;
  }
  return manifest.catalog->has_chunks() ? 2 : 1;
}

/// Parses a manifest. A catalog that is as Cairn writes it goes straight to `catalog`, and is null in the result.
Json parse_with_catalog(std::string_view text, std::optional<Catalog>& catalog) {
  constexpr std::string_view kLineStart = "\n\"catalog\": ";
  const size_t line = text.find(kLineStart);
  const size_t end = text.find(",\n", line);
  if (end != std::string_view::npos && ExpectedJson::is_short_enough(text)) {
    const size_t begin = line + kLineStart.size();
    catalog = decode_catalog_as_written(text.substr(begin, end - begin));
    if (catalog) return parse_json(std::string(text.substr(0, begin)).append("null").append(text.substr(end)));
  }
  return parse_json(text);
}

}  // namespace

Json files_to_json(const std::vector<FileRecord>& files) {
  Json json = Json::array();
  for (const FileRecord& file : files) {
    std::string blocks;
    for (const uint64_t block : file.blocks) blocks += to_hex(block);
    json.push_back({{"name", file.name}, {"size", file.size}, {"rank", file.rank}, {"blocks", std::move(blocks)}});
  }
  return json;
}

std::vector<FileRecord> files_from_json(const Json& json) {
  std::vector<FileRecord> files;
  std::unordered_set<std::string_view> names;
  for (const Json& entry : json) {
    const std::string& name = entry.at("name").get_ref<const std::string&>();
    if (name.size() > kMaxNameSize)
      fail(Kind::damaged, "a file's name is longer than the limit of {} bytes", kMaxNameSize);
    if (!is_inner_name(name)) fail(Kind::damaged, "it names '{}', outside the checkpoint", printable(name));
    if (!names.insert(name).second) fail(Kind::damaged, "it lists '{}' twice", printable(name));
    const auto size = static_cast<uint64_t>(integer_from_json(entry.at("size")));
    files.push_back({name, size, static_cast<int>(integer_from_json(entry.at("rank"), 0, kMaxEntries)),
                     blocks_from_hex(entry.at("blocks").get_ref<const std::string&>())});
    if (files.back().blocks.size() != block_count(size)) {
      fail(Kind::damaged, "it does not have one checksum for each block of '{}'", printable(name));
    }
  }
  return files;
}

std::string content_hash(std::vector<FileRecord> files) {
  std::ranges::sort(files, {}, &FileRecord::name);
  uint64_t hash = 0;
  for (const FileRecord& file : files) {
    hash = checksum(file.name.c_str(), file.name.size() + 1, hash);
    hash = checksum(file.blocks.data(), file.blocks.size() * sizeof(uint64_t), hash);
  }
  return "files:" + to_hex(hash);
}

void finish_manifest(Manifest& manifest, const std::string& name) {
  manifest.name = name;
  manifest.created = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
  manifest.content = content_hash(manifest.files);
  manifest.edited.clear();
  manifest.bytes = 0;
  for (const FileRecord& file : manifest.files) manifest.bytes += file.size;
  std::ranges::sort(manifest.files, {}, &FileRecord::name);
}

std::string encode_manifest(const Manifest& manifest) {
  std::string text = seal(format_of(manifest), {{"summary", summary_to_json(manifest).dump()},
                                                {"values", values_to_json(manifest.values).dump()},
                                                {"catalog", encode_catalog(*manifest.catalog)},
                                                {"files", files_to_json(manifest.files).dump()}});
  if (!is_within_limits(text)) {
    fail(Kind::usage,
         "the manifest would be too large to read back. Track large values as tensors, and place "
         "tensors with `split` and `flat` rather than `box`.");
  }
  return text;
}

Manifest decode_manifest(std::string_view text, const Path& path) {
  Manifest manifest;
  unseal(text, path, kManifestFormat, [&](std::string_view members) {
    static_cast<Summary&>(manifest) = decode_summary(members);
    std::optional<Catalog> catalog;
    const Json json = parse_with_catalog(text, catalog);
    if (!catalog || !json.at("catalog").is_null()) catalog = catalog_from_json(json.at("catalog"));
    manifest.catalog = std::make_shared<Catalog>(std::move(*catalog));
    manifest.values = values_from_json(json.at("values"));
    manifest.files = files_from_json(json.at("files"));
  });
  return manifest;
}

Summary read_summary(Store& store, const Path& checkpoint) {
  const Path path = checkpoint / kManifestName;
  Summary summary;
  unseal(read_text(store, path, kMaxWholeFileSize), path, kManifestFormat,
         [&](std::string_view members) { summary = decode_summary(members); });
  return summary;
}

Manifest read_manifest(Store& store, const Path& checkpoint) {
  const Path path = checkpoint / kManifestName;
  return decode_manifest(read_text(store, path, kMaxWholeFileSize), path);
}

std::optional<Manifest> read_manifest_if_any(Store& store, const Path& folder) {
  // In a bucket, looking first would cost one more request.
  if (Bucket* const bucket = bucket_at(store, folder)) {
    const std::optional<Bucket::Text> found = bucket->get(folder / kManifestName, kMaxWholeFileSize);
    if (found && found->text != kTombstone) return decode_manifest(found->text, folder / kManifestName);
  }
  return is_checkpoint(store, folder) ? std::optional(read_manifest(store, folder)) : std::nullopt;
}

bool is_checkpoint(Store& store, const Path& folder) {
  const Store::Status manifest = store.status(folder / kManifestName, Store::Links::keep);
  if (manifest.type != Store::Type::none) return !has_tombstone(store, folder, manifest.size);
  return exists(store, folder / kHostFolder / "ranks") && !exists(store, folder / kClaimName);
}

}  // namespace cairn
