#include "repository/folder/lease.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "config/check_config.h"
#include "repository/folder/leftovers.h"
#include "repository/folder/stream_links.h"
#include "repository/folder/stream_owner.h"
#include "repository/layout.h"
#include "repository/listing.h"

namespace cairn {
namespace {

/// Also in the folders of streams that the config no longer has, unless another run's job may be saving there.
void recover_streams(FileSystem& disk, const RunSite& site) {
  for (const std::string& name : disk.list(site.path)) {
    const Path folder = site.path / name;
    if (site.streams.contains(name)) {
      if (is_folder(disk, folder)) recover_folder(disk, folder);
    } else if (!is_hidden_name(name)) {
      try {
        const bool is_plain = disk.status(folder, Store::Links::keep).type == Store::Type::folder;
        if (is_plain && !exists(disk, folder / kLockName)) recover_folder(disk, folder);
      } catch (const Error& error) {
        log::debug("{}", error.what());
      }
    }
  }
}

void prepare_stream(FileSystem& disk, const Stream& stream, const Path& folder) {
  make_folders(disk, folder);
  const Path trial = staging_path(folder, "trial");
  disk.make_folder(trial);
  try_to_remove(disk, trial);
  restore_copied_link(disk, folder / "latest");
  if (stream.keep.best > 0) restore_copied_link(disk, folder / "best");
}

/// Throws unless the folder can be written to, or else can be created.
void require_writable_once_made(FileSystem& disk, const Path& folder) {
  const Store::Type type = disk.status(folder, Store::Links::follow).type;
  if (type == Store::Type::none) return require_writable_once_made(disk, folder.parent_path());
  if (type != Store::Type::folder) fail(Kind::io, "cannot create the folder {}: a file has that name", folder.string());
  disk.require_writable(folder);
}

}  // namespace

FolderLease::FolderLease(FileSystem& disk, const RunAddress& address)
    : disk_(disk), address_(address), site_{.path = address.path} {
  for (const Stream& stream : address.config.streams) site_.streams.insert(stream.id);
}

void FolderLease::take() {
  explain_if_unwritable([&] {
    make_folders(disk_, site_.path);
    for_each_folder_to_lock([&](const Path& folder) { locks_.emplace_back(disk_, folder).take(address_.patience); });
    // Ahead of all else that is written, since what a killed save has left may be what fills the disk.
    recover_streams(disk_, site_);
    for (const Stream& stream : address_.config.streams) prepare_stream(disk_, stream, site_.path / stream.id);
  });
}

void FolderLease::check() {
  explain_if_unwritable([&] {
    require_writable_once_made(disk_, normal_path(site_.path));
    for_each_folder_to_lock([&](const Path& folder) { FolderLock(disk_, folder).check_free(address_.patience); });
    for (const std::string& stream : site_.streams) require_writable_once_made(disk_, normal_path(site_.path / stream));
  });
}

void FolderLease::claim() {
  locks_.at(0).claim();
  has_claimed_ = true;
}

void FolderLease::require_claim() const {
  if (has_claimed_) locks_.front().require_claim();
}

void FolderLease::for_each_folder_to_lock(const std::function<void(const Path&)>& visit) {
  site_.folder = identify_folder(disk_, site_.path);
  visit(site_.path);
  std::set<Path> visited;
  for (const Stream& stream : address_.config.streams) {
    const Path folder = site_.path / stream.id;
    if (exists(disk_, folder) && disk_.status(folder, Store::Links::follow).type == Store::Type::none) {
      fail(Kind::usage,
           "{} is a link to a folder that is not there. Mount or create that, or remove the link to go on without "
           "the checkpoints there.",
           folder.string());
    }
    if (!lies_elsewhere(disk_, site_.folder, folder)) continue;
    refuse_anothers_stream(disk_, site_.folder, folder);
    site_.streams_elsewhere.insert(stream.id);
    if (visited.insert(disk_.resolve(folder)).second) visit(folder);
  }
}

void FolderLease::explain_if_unwritable(const std::function<void()>& work) const {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() != Kind::io) throw;
    fail(Kind::usage, "{} must be a folder that this user can write to: {}", key_title(address_.config, address_.key),
         error.what());
  }
}

}  // namespace cairn
