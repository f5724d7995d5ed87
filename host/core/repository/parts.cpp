#include "repository/parts.h"

#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "manifest/host_record.h"
#include "repository/hosts/part_commit.h"
#include "repository/listing.h"

namespace cairn {
namespace {

/// The record only names the host and the run, so a folder whose record is damaged is still a host's.
HostSite read_host_site(Store& store, const Path& folder) {
  try {
    const HostRecord record = read_host_record(store, folder).value_or(HostRecord());
    return {folder, record.host, record.run_folder};
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    log::debug("{}", error.what());
    return {folder};
  }
}

}  // namespace

bool is_host_folder(Store& store, const Path& folder) {
  return !is_url(folder) && store.status(folder / kHostRecordName, Store::Links::follow).type == Store::Type::file;
}

std::optional<HostSite> find_host_site(Store& store, const Path& path, int depth) {
  if (is_url(path)) return std::nullopt;
  // A link may lead into a host's folder, and a stream's folder may be a link out of it.
  for (Path folder : {normal_path(path), store.resolve(path)}) {
    for (int level = 0; level <= depth; ++level, folder = folder.parent_path()) {
      if (is_host_folder(store, folder)) return read_host_site(store, folder);
    }
  }
  return std::nullopt;
}

std::map<std::string, Path> local_streams_here(const RunRecord& record) {
  constexpr std::string_view kField = "{host}";
  const std::string host = host_name();
  std::map<std::string, Path> folders;
  for (auto [stream, dir] : record.local_dirs) {
    for (size_t at = 0; (at = dir.find(kField, at)) != std::string::npos; at += host.size()) {
      dir.replace(at, kField.size(), host);
    }
    folders[stream] = Path(dir) / record.id / stream;
  }
  return folders;
}

uint64_t HostPart::bytes_here() const {
  uint64_t bytes = 0;
  for (const FileRecord& file : here) bytes += file.size;
  return bytes;
}

HostPart part_in(Store& store, HostSite site, const Path& checkpoint, const Manifest& manifest) {
  HostPart part{std::move(site)};
  for (const FileRecord& file : manifest.files) {
    if (exists(store, checkpoint / file.name)) {
      part.here.push_back(file);
    } else {
      part.absent.push_back(file.name);
    }
  }
  return part;
}

std::optional<HostPart> find_part(Store& store, const Path& checkpoint) {
  if (is_url(checkpoint) || !is_folder(store, checkpoint)) return std::nullopt;
  std::optional<HostSite> site;
  try {
    site = find_host_site(store, checkpoint, 2);
  } catch (const Error& error) {
    // A user may be allowed to read only the checkpoint's own folder.
    if (error.kind() != Kind::io) throw;
    log::debug("{}", error.what());
  }
  if (!site || !is_checkpoint(store, checkpoint)) return std::nullopt;
  return part_in(store, std::move(*site), checkpoint, read_manifest(store, checkpoint));
}

std::vector<std::string> prepared_in(Store& store, const Path& stream_folder) {
  std::vector<std::string> names;
  for (const Path& path : prepared_drafts_in(file_system_at(store, stream_folder), stream_folder)) {
    Listed draft{.path = path};
    read_listed_summary(store, draft);
    if (draft.summary) names.push_back(draft.summary->stream + "/" + draft.summary->name);
  }
  return names;
}

void refuse_part(Store& store, const Path& checkpoint) {
  const std::optional<HostPart> part = find_part(store, checkpoint);
  if (!part || part->absent.empty()) return;
  fail(Kind::usage,
       "{} is only one host's part of a local checkpoint. {} of its {} not here: {}. To go on with the run, start it "
       "on its hosts with resume.from = \"auto\". To use the checkpoint in any other way, merge each host's folder {} "
       "into one that every rank can read, with `cp -r` or `rsync`, and name the checkpoint there.",
       checkpoint.string(), part->absent.size(),
       count_of(part->files_in_all(), "file") + (part->absent.size() == 1 ? " is" : " are"), join_some(part->absent, 8),
       part->site.path.filename().string());
}

void refuse_to_write_in_host_folder(Store& store, const Path& path) {
  constexpr int kAnyDepth = 16;
  const std::optional<HostSite> site = find_host_site(store, path, kAnyDepth);
  if (!site) return;
  fail(Kind::usage,
       "{} is in a host's folder of local checkpoints, {}, which only the run's own jobs may change. Use a folder "
       "outside it.",
       path.string(), site->path.string());
}

}  // namespace cairn
