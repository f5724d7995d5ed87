// cairn.json: what a checkpoint holds. docs/formats.md has the fields.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "manifest/summary.h"
#include "state/catalog.h"
#include "state/local_state.h"
#include "store/blocks.h"
#include "store/store.h"

namespace cairn {

/// The newest format that this Cairn reads. Format 2 added Rule::chunks, format 3 compressed training state, and
/// format 4 more dtypes, and exports of other shapes than a transformers model's.
inline constexpr int kManifestFormat = 4;

struct Manifest : Summary {
  std::shared_ptr<const Catalog> catalog;
  Values values;
  std::vector<FileRecord> files;
};

Json files_to_json(const std::vector<FileRecord>& files);
std::vector<FileRecord> files_from_json(const Json& json);
std::string content_hash(std::vector<FileRecord> files);

/// Fills in what is known only at the commit: the name, the time, and the size and hash of the files.
void finish_manifest(Manifest& manifest, const std::string& name);

std::string encode_manifest(const Manifest& manifest);
/// Throws as read_manifest does. `path` is for messages.
Manifest decode_manifest(std::string_view text, const Path& path);

/// Both verify the whole file, and throw Kind::damaged if it is missing or unsound. read_summary parses only its start.
Summary read_summary(Store& store, const Path& checkpoint);
Manifest read_manifest(Store& store, const Path& checkpoint);

/// Nothing if the folder is no checkpoint.
std::optional<Manifest> read_manifest_if_any(Store& store, const Path& folder);

/// Whether Cairn committed the folder, whatever state it is in now.
bool is_checkpoint(Store& store, const Path& folder);

}  // namespace cairn
