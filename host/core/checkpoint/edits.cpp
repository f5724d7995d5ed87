#include "checkpoint/edits.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/shell_word.h"
#include "base/text.h"
#include "cairn/limits.hpp"
#include "manifest/verify.h"

namespace cairn {
namespace {

void record_anew(FileRecord& record, std::string_view contents) {
  record.size = contents.size();
  record.blocks.clear();
  for (uint64_t offset = 0; offset < contents.size(); offset += kBlockSize) {
    record.blocks.push_back(checksum(contents.substr(offset, kBlockSize)));
  }
}

}  // namespace

std::vector<std::string> changed_side_files(const Checkpoint& checkpoint) {
  std::vector<std::string> changed;
  for (const Reader::AttachmentFile& attachment : checkpoint.attachment_files()) {
    if (!is_as_recorded(checkpoint.folder(), attachment.file)) changed.push_back(attachment.file);
  }
  return changed;
}

std::string describe_edits(const Path& checkpoint, const std::vector<std::string>& files) {
  std::vector<std::string> paths;
  std::string command = "cairn verify " + shell_word(checkpoint.string());
  for (const std::string& file : files) {
    paths.push_back((checkpoint / file).string());
    command += " --accept " + shell_word(file);
  }
  return fmt::format(
      "{} changed after the checkpoint was written. If that was on purpose, run `{}`. If not, it is damaged: restore "
      "it, or use another checkpoint.",
      join(paths), command);
}

void accept_edits(Store& store, const Checkpoint& checkpoint, const std::vector<std::string>& files) {
  std::vector<std::string> side_files;
  for (const Reader::AttachmentFile& attachment : checkpoint.attachment_files()) side_files.push_back(attachment.file);
  Manifest manifest = checkpoint.manifest().value();
  for (const std::string& file : files) {
    if (std::ranges::count(side_files, file) == 0) {
      fail(Kind::usage, "--accept takes only the side files that {} was written with, and '{}' is none of them. {}",
           checkpoint.path().string(), file, side_files.empty() ? "It has none." : suggestion(file, side_files));
    }
    const auto record = std::ranges::find(manifest.files, file, &FileRecord::name);
    if (record == manifest.files.end()) continue;
    const Path path = checkpoint.path() / file;
    if (!exists(store, path)) {
      manifest.files.erase(record);
      continue;
    }
    // With a checksum, the link would be followed from then on.
    if (!checkpoint.unverified().may_copy(file)) {
      fail(Kind::usage, "{} is a link to a file outside its folder. If you trust it, put a copy in its place.",
           path.string());
    }
    manifest.edited.insert(file);
    record_anew(*record, read_text(store, path, kMaxWholeFileSize));
  }
  manifest.bytes = 0;
  for (const FileRecord& record : manifest.files) manifest.bytes += record.size;
  store.put(checkpoint.path() / kManifestName, encode_manifest(manifest));
}

}  // namespace cairn
