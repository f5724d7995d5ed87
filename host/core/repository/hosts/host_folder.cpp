#include "repository/hosts/host_folder.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/log.h"
#include "cairn/limits.hpp"
#include "config/check_config.h"
#include "manifest/verify.h"
#include "plugin/folder_tables.h"
#include "repository/folder/commit.h"
#include "repository/folder/folder_repository.h"
#include "repository/hosts/part_commit.h"
#include "repository/layout.h"
#include "repository/listing.h"
#include "repository/users_files.h"
#include "store/copy_files.h"
#include "store/folder_reader.h"

namespace cairn {

HostFolder::HostFolder(FileSystem& disk, Config config, Path path, int host, HostRecord record, double patience)
    : disk_(disk),
      config_(std::move(config)),
      path_(std::move(path)),
      host_(host),
      record_(std::move(record)),
      patience_(patience) {
  open();
}

/// Lets go of any lease.
void HostFolder::open() {
  is_leased_ = has_claim_ = false;
  folder_ = make_folder_repository(disk_, {config_, path_, patience_, stream_key(config_.streams.at(0), "local.dir")});
}

bool HostFolder::has_stream(const std::string& stream) const {
  return std::ranges::count(config_.streams, stream, &Stream::id) > 0;
}

std::vector<Path> HostFolder::stream_folders() const {
  std::vector<Path> folders;
  for (const Stream& stream : config_.streams) {
    if (is_folder(disk_, path_ / stream.id)) folders.push_back(path_ / stream.id);
  }
  return folders;
}

/// A host that fails counts as empty, and the job might then go back to an older checkpoint. So it gets a second try.
void HostFolder::carry_out(const Order& order, Reply& reply) {
  std::string failure;
  for (int tries = 0; tries < 2; ++tries) {
    try {
      return carry_out_in_folder(order, reply);
    } catch (const Error& error) {
      if (!may_go_on_after(order, error)) throw;
      failure = error.what();
    }
  }
  reply.has_failed = true;
  warn_once_(path_, fmt::format("the job goes on without {} on host {}, as on_error says: {}", path_.string(),
                                record_.host, failure));
}

/// A job must be able to start from its durable stream whatever has become of this disk. An order that names a stream
/// is for a save or a checkpoint, and whoever gave it deals with its failure.
bool HostFolder::may_go_on_after(const Order& order, const Error& error) const {
  return error.kind() == Kind::io && order.stream.empty() &&
         std::ranges::count(config_.streams, OnError::stop, &Stream::on_error) == 0;
}

void HostFolder::carry_out_in_folder(const Order& order, Reply& reply) {
  const Path stream = path_ / order.stream;
  switch (order.type) {
    case Order::Type::lease:
      return lease(order);
    case Order::Type::check_lease:
      return folder_->check_lease();
    case Order::Type::claim:
      wants_claim_ = true;
      return claim_if_wanted();
    case Order::Type::require_claim:
      return folder_->require_lease();
    case Order::Type::report:
      return report(reply);
    case Order::Type::settle:
      return settle(order.commits);
    case Order::Type::clean_up:
      return clean_up();
    case Order::Type::set_alias:
      if (is_leased_) folder_->set_alias(order.stream, order.text, order.name);
      return;
    case Order::Type::commit:
      return commit(prepared_path(stream, order.draft), stream / order.name);
    case Order::Type::abandon:
      return remove_tree(disk_, staging_path(stream, order.draft));
    case Order::Type::send_manifest:
      // A disk that has failed to report must not count as one more with a damaged manifest.
      if (order.host != host_ || !has_reported(order)) return;
      carry_out_on_part(order, reply);
      if (!reply.has_it) fail(Kind::damaged, "{} has changed or gone", (stream / order.name / kManifestName).string());
      return;
    default:
      return carry_out_on_part(order, reply);
  }
}

void HostFolder::carry_out_on_part(const Order& order, Reply& reply) {
  Listed part{.path = path_ / order.stream / order.name, .in_subfolder = true};
  if (!is_real_folder(disk_, part.path) || !is_checkpoint(disk_, part.path)) return;
  part.real_path = disk_.resolve(part.path);
  read_listed(disk_, part);
  // The files beside a damaged manifest count as copies too.
  if (commit_id(part) != order.commit && (part.summary || order.type != Order::Type::verify)) return;
  reply.has_it = true;
  switch (order.type) {
    case Order::Type::send_manifest:
      reply.text = read_text(disk_, part.path / kManifestName, kMaxWholeFileSize);
      return;
    case Order::Type::inspect:
      reply.condition = folder_->inspect(part);
      return;
    case Order::Type::mark:
      folder_->mark(part, order.text);
      return;
    case Order::Type::move_out:
      if (const std::vector<std::string> files = folder_->inspect(part).users_files; !files.empty()) {
        reply.text = folder_->move_out(part, files);
      }
      return;
    case Order::Type::verify:
      return give_up_bad_files(part.path, order.manifest);
    default:  // remove or discard
      if (part.summary || order.type == Order::Type::remove) {
        reply.condition = folder_->remove(part);
      } else {
        folder_->require_lease();
        reply.condition.is_write_protected = is_write_protected(disk_, part.path, {});
        if (!reply.condition.is_write_protected) discard(disk_, part.path);
      }
  }
}

void HostFolder::lease(const Order& order) {
  // Someone may have emptied the disk, as a machine's own clean-up does.
  if (is_leased_ && stream_folders().size() == config_.streams.size()) return claim_if_wanted();
  open();
  try {
    folder_->lease();
  } catch (const Error& error) {
    if (error.kind() == Kind::failed) {
      fail(Kind::failed, "{} is in use. If hosts share that folder, put {{host}} in local.dir. If not, {}",
           path_.string(), error.what());
    }
    // A disk that cannot be written to is a mistake in the config only if it must stop the job before it has begun.
    const Error failure(Kind::io, error.what());
    if (!order.stream.empty() || may_go_on_after(order, failure)) throw Error(failure);
    throw;
  }
  folder_->write_file(std::string(kHostRecordName), encode_host_record(record_));
  is_leased_ = true;
  claim_if_wanted();
}

void HostFolder::claim_if_wanted() {
  if (!is_leased_ || !wants_claim_ || has_claim_) return;
  folder_->claim();
  has_claim_ = true;
}

/// A failure adds nothing to the reply.
void HostFolder::report(Reply& reply) {
  reported_.clear();
  std::vector<std::pair<Part, FileSizes>> parts;
  Reply more = reply;
  for (const Path& folder : stream_folders()) {
    const std::string stream = folder.filename();
    for (const std::string& name : disk_.list(folder)) more.names.insert(Path(stream) / name);
    more.has_prepared_drafts = more.has_prepared_drafts || !prepared_drafts_in(disk_, folder).empty();
    for (const Listed& one : list_stream(disk_, folder)) {
      FileSizes files = sizes_of_files_in(disk_, one.path);
      std::erase_if(files, [&](const auto& file) {
        return file.first == kManifestName || bad_files_.contains(one.path / file.first);
      });
      more.parts.push_back({stream, one.name(), commit_id(one), one.damage, fingerprint_of(host_, files), host_});
      parts.emplace_back(more.parts.back(), std::move(files));
    }
  }
  reported_ = std::move(parts);
  reply = std::move(more);
}

bool HostFolder::has_reported(const Order& order) const {
  return std::ranges::any_of(reported_ | std::views::keys, [&](const Part& part) {
    return part.stream == order.stream && part.name == order.name && part.commit == order.commit;
  });
}

FileSizes HostFolder::reported_files(const Order& order) const {
  for (const auto& [part, files] : reported_) {
    if (part.stream == order.stream && part.name == order.name && std::ranges::count(order.commits, part.commit) > 0) {
      return files;
    }
  }
  return {};
}

void HostFolder::settle(const std::vector<std::string>& commits) {
  if (!is_leased_) return;
  for (const Path& folder : stream_folders()) {
    for (const Path& prepared : prepared_drafts_in(disk_, folder)) {
      Listed draft{.path = prepared};
      // It has no summary if it has been added to a part, which has taken its manifest.
      read_listed_summary(disk_, draft);
      if (draft.summary && std::ranges::count(commits, commit_id(draft)) > 0) {
        commit(prepared, folder / draft.summary->name);
      } else {
        folder_->require_lease();
        discard(disk_, prepared);
      }
    }
  }
}

void HostFolder::prepare(const Order& order, const std::vector<FileRecord>& files) {
  const Path stream = path_ / order.stream;
  folder_->require_lease();
  prepare_part(disk_, staging_path(stream, order.draft), files, order.manifest, prepared_path(stream, order.draft));
}

void HostFolder::commit(const Path& prepared, const Path& destination) {
  folder_->require_lease();
  std::vector<Path> replaced;
  for (const Path& bad : bad_files_) {
    if (lies_within(bad, destination) && exists(disk_, prepared / bad.lexically_relative(destination))) {
      replaced.push_back(bad);
    }
  }
  commit_part(disk_, prepared, destination);
  for (const Path& file : replaced) bad_files_.erase(file);
}

/// A file that merely cannot be read is not deleted, since it may be the last copy and the disk may recover.
void HostFolder::give_up_bad_files(const Path& part, const std::string& manifest) {
  const std::vector<FileRecord> files = decode_manifest(manifest, part / kManifestName).files;
  const FolderReader reader(disk_, part, files);
  for (const FileRecord& file : files) {
    const Path path = part / file.name;
    if (bad_files_.contains(path) || !exists(disk_, path) || has_recorded_bytes(disk_, path, file)) continue;
    try {
      if (disk_.status(path, Store::Links::keep).size == file.size && is_as_recorded(reader, file.name)) continue;
      disk_.remove(path);
    } catch (const Error& error) {
      log::debug("{}", error.what());
      bad_files_.insert(path);
    }
    log::warning("the copy of {} on host {} is damaged or cannot be read", path.string(), record_.host);
  }
}

void HostFolder::clean_up() {
  if (!is_leased_) return;
  folder_->require_lease();
  for (const Path& folder : stream_folders()) {
    if (list_stream(disk_, folder).empty()) folder_->set_alias(folder.filename(), "latest", "");
    if (disk_.list(folder).empty()) disk_.remove(folder);
  }
  const std::vector<std::string> names = disk_.list(path_);
  const auto is_cairns = [](const std::string& name) { return name.starts_with(".cairn-") || name == kHostRecordName; };
  if (std::ranges::all_of(names, is_cairns)) remove_tree(disk_, path_);
  open();
}

}  // namespace cairn
