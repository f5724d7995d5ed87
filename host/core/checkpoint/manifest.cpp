#include "checkpoint/manifest.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "plugin/folder_tables.h"
#include "state/state_json.h"

namespace cairn {
namespace {

// The checksum covers all that follows its line, and the summary has the next line to itself.
constexpr std::string_view kBeforeChecksum = "{\"checksum\": \"";
constexpr std::string_view kAfterChecksum = "\",\n";
constexpr std::string_view kBeforeSummary = "\"summary\": ";
constexpr size_t kBodyStart = kBeforeChecksum.size() + kHexDigits + kAfterChecksum.size();

/// Paths are any bytes, and JSON is UTF-8.
Json path_to_json(const std::string& path) { return value_to_json(path); }
std::string path_from_json(const Json& json) { return std::get<std::string>(value_from_json(json)); }

uint64_t amount_from_json(const Json& json) { return static_cast<uint64_t>(integer_from_json(json)); }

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
  for (const Json& entry : json) {
    FileRecord& file =
        files.emplace_back(FileRecord{entry.at("name"), amount_from_json(entry.at("size")),
                                      static_cast<int>(integer_from_json(entry.at("rank"), 0, kMaxEntries))});
    const std::string_view blocks = entry.at("blocks").get_ref<const std::string&>();
    if (file.name.size() > kMaxNameSize)
      fail(Kind::damaged, "a file's name is longer than the limit of {} bytes", kMaxNameSize);
    if (!is_inner_name(file.name)) fail(Kind::damaged, "it names '{}', outside the checkpoint", printable(file.name));
    if (blocks.size() != block_count(file.size) * kHexDigits) fail(Kind::damaged, "{} lacks checksums", file.name);
    for (size_t i = 0; i < blocks.size(); i += kHexDigits) {
      file.blocks.push_back(from_hex(blocks.substr(i, kHexDigits)).value());
    }
  }
  return files;
}

Summary summary_from_json(const Json& json) {
  const auto counter = [&](const char* name) { return integer_from_json(json.at(name)); };
  Summary summary{.plugin = json.at("plugin"),
                  .plugin_version = json.at("plugin_version"),
                  .run = json.at("run"),
                  .stream = json.at("stream"),
                  .name = path_from_json(json.at("name")),
                  .sequence = counter("sequence"),
                  .created = json.at("created"),
                  .progress = {counter("step"), counter("epoch"), counter("epoch_step"), counter("episode")},
                  .finite = json.at("finite"),
                  .resumable = json.at("resumable"),
                  .complete = json.at("complete"),
                  .lineage = lineage_from_json(json.at("lineage")),
                  .resumed_from = path_from_json(json.at("resumed_from")),
                  .bytes = amount_from_json(json.at("bytes")),
                  .content = json.at("content")};
  for (const Json& need : json.at("needs")) {
    summary.base = {need.at("hash"), path_from_json(need.at("path")), path_from_json(need.at("relative")),
                    amount_from_json(need.at("position"))};
  }
  for (const auto& [name, value] : values_from_json(json.at("metrics")))
    summary.metrics[name] = std::get<double>(value);
  return summary;
}

/// Verifies the text, reads its summary, and calls `read_rest` unless it is of a newer version.
template <typename ReadRest>
Summary decode(std::string_view text, const Path& path, ReadRest read_rest) {
  const std::string_view body = text.substr(std::min(kBodyStart, text.size()));
  if (!text.starts_with(std::string(kBeforeChecksum) + to_hex(checksum(body)) + std::string(kAfterChecksum))) {
    fail(Kind::damaged, "{} is damaged: it does not match its checksum", path.string());
  }
  int64_t version = 0;
  try {
    const Json json = parse_json(body.substr(0, body.find(",\n")).substr(kBeforeSummary.size()));
    version = integer_from_json(json.at("format"), 1);
    if (version <= kFormatVersion) {
      read_rest();
      return summary_from_json(json);
    }
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    fail(Kind::damaged, "{} is not a valid manifest: {}", path.string(), error.what());
  }
  fail(Kind::failed, "{} has format version {}, and this Cairn reads up to {}. Use a newer Cairn.", path.string(),
       version, kFormatVersion);
}

}  // namespace

Json lineage_to_json(const Lineage& lineage) {
  Json forks = Json::array();
  for (const auto& [branch, step] : lineage.forks) forks.push_back({{"branch", branch}, {"step", step}});
  return {{"branch", lineage.branch},
          {"forks", std::move(forks)},
          {"seed", path_to_json(lineage.seed)},
          {"seed_relative", path_to_json(lineage.seed_relative)},
          {"seed_mode", lineage.seed_mode == LoadMode::train ? "train" : "weights"}};
}

Lineage lineage_from_json(const Json& json) {
  Lineage lineage{.branch = integer_from_json(json.at("branch")),
                  .seed = path_from_json(json.at("seed")),
                  .seed_relative = path_from_json(json.at("seed_relative")),
                  .seed_mode = json.at("seed_mode") == "train" ? LoadMode::train : LoadMode::weights};
  for (const Json& fork : json.at("forks"))
    lineage.forks.push_back({integer_from_json(fork.at("branch")), integer_from_json(fork.at("step"))});
  return lineage;
}

Json summary_to_json(const Summary& summary) {
  Json needs = Json::array();
  if (const auto& base = summary.base) {
    needs.push_back({{"hash", base->hash},
                     {"path", path_to_json(base->path)},
                     {"relative", path_to_json(base->relative)},
                     {"position", base->position}});
  }
  return {{"format", kFormatVersion},
          {"plugin", summary.plugin},
          {"plugin_version", summary.plugin_version},
          {"run", summary.run},
          {"stream", summary.stream},
          {"name", path_to_json(summary.name)},
          {"sequence", summary.sequence},
          {"created", summary.created},
          {"step", summary.progress.step},
          {"epoch", summary.progress.epoch},
          {"epoch_step", summary.progress.epoch_step},
          {"episode", summary.progress.episode},
          {"metrics", values_to_json({summary.metrics.begin(), summary.metrics.end()})},
          {"finite", summary.finite},
          {"resumable", summary.resumable},
          {"complete", summary.complete},
          {"lineage", lineage_to_json(summary.lineage)},
          {"resumed_from", path_to_json(summary.resumed_from)},
          {"bytes", summary.bytes},
          {"content", summary.content},
          {"needs", std::move(needs)}};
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

std::string encode_manifest(const Manifest& manifest) {
  std::string body = std::string(kBeforeSummary) + summary_to_json(manifest).dump();
  body += ",\n\"values\": " + values_to_json(manifest.values).dump();
  body += ",\n\"catalog\": " + catalog_to_json(*manifest.catalog).dump();
  body += ",\n\"files\": " + files_to_json(manifest.files).dump() + "}\n";
  std::string text = std::string(kBeforeChecksum) + to_hex(checksum(body)) + std::string(kAfterChecksum) + body;
  if (text.size() > kMaxWholeFileSize || json_excess(text)) {
    fail(Kind::usage,
         "the manifest would be too large to read back. Track large values as tensors, and place "
         "tensors with `split` and `flat` rather than `box`.");
  }
  return text;
}

Manifest decode_manifest(std::string_view text, const Path& path) {
  Manifest manifest;
  static_cast<Summary&>(manifest) = decode(text, path, [&] {
    const Json json = parse_json(text);
    manifest.catalog = std::make_shared<Catalog>(catalog_from_json(json.at("catalog")));
    manifest.values = values_from_json(json.at("values"));
    manifest.files = files_from_json(json.at("files"));
  });
  return manifest;
}

Summary read_summary(Storage& storage, const Path& checkpoint) {
  const Path path = checkpoint / kManifestName;
  return decode(read_text(storage, path, kMaxWholeFileSize), path, [] {});
}

Manifest read_manifest(Storage& storage, const Path& checkpoint) {
  const Path path = checkpoint / kManifestName;
  return decode_manifest(read_text(storage, path, kMaxWholeFileSize), path);
}

bool is_checkpoint(Storage& storage, const Path& folder) {
  return exists(storage, folder / kManifestName) || exists(storage, folder / kHostFolder / "ranks");
}

std::string encode_report(const Report& report) {
  const Json json{files_to_json(report.files), value_to_json(report.result), values_to_json(report.values),
                  report.finite};
  return json.dump();
}

Report decode_report(std::string_view text) {
  const Json json = Json::parse(text);
  return {files_from_json(json[0]), std::get<std::string>(value_from_json(json[1])), values_from_json(json[2]),
          json[3]};
}

}  // namespace cairn
