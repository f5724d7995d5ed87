#include "repository/listing.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>

#include "base/fail.h"
#include "base/log.h"
#include "manifest/markers.h"
#include "manifest/run_record.h"
#include "manifest/verify.h"
#include "repository/bucket/bucket_listing.h"
#include "repository/layout.h"
#include "repository/parts.h"

namespace cairn {
namespace {

/// A checkpoint that a crash has left aside for one that never came is still the one that counts.
bool is_hidden(Store& store, const Path& folder, const std::string& name) {
  if (name.starts_with(kReplacedPrefix)) return exists(store, folder / name.substr(kReplacedPrefix.size()));
  return is_hidden_name(name);
}

class Lister {
 public:
  Lister(Store& store, const OnUnreadable& on_unreadable, const NamesIn& names_in, const ReadSummary& read)
      : store_(store), on_unreadable_(on_unreadable), names_in_(names_in), read_(read) {}

  std::vector<Listed> list(const Path& folder, bool with_subfolders) && {
    add_checkpoints(folder, with_subfolders, false);
    std::ranges::sort(listed_, is_older);
    return std::move(listed_);
  }

 private:
  void add_checkpoints(const Path& folder, bool with_subfolders, bool is_subfolder) {
    Path real_folder;
    for (const std::string& name : names_in_ ? names_in_(folder) : store_.list(folder)) {
      const Path path = folder / name;
      try {
        if (is_hidden(store_, folder, name)) continue;
        const Store::Type type = store_.status(path, Store::Links::follow).type;
        // It may be a stream on a disk that is not mounted.
        if (type == Store::Type::none && with_subfolders && exists(store_, path)) {
          fail(Kind::io, "it is a link to something that is not there");
        }
        if (type != Store::Type::folder) continue;
        if (is_checkpoint(store_, path)) {
          if (real_folder.empty()) real_folder = store_.resolve(folder);
          add_checkpoint({path, real_folder / name, is_subfolder});
        } else if (with_subfolders) {
          add_checkpoints(path, false, true);
        }
      } catch (const Error& error) {
        on_unreadable_(path, error);
      }
    }
  }

  void add_checkpoint(Listed one) {
    // A stream may be a link to another disk, whereas a link to a checkpoint is only another name for it.
    if (store_.status(one.path, Store::Links::keep).type == Store::Type::link) return;
    read_listed(store_, one, read_);
    // A running job may have pruned it just now.
    if (one.summary || exists(store_, one.path)) listed_.push_back(std::move(one));
  }

  Store& store_;
  const OnUnreadable& on_unreadable_;
  const NamesIn& names_in_;
  const ReadSummary& read_;
  std::vector<Listed> listed_;
};

std::vector<Listed> list_prefix(Bucket& bucket, const Path& folder, bool with_subfolders,
                                const OnUnreadable& on_unreadable, const ReadSummary& read) {
  BucketListing listing(bucket, folder, with_subfolders, read);
  listing.refresh(on_unreadable);
  return listing.all();
}

void add_runs(Store& store, const Path& folder, int depth, std::vector<Path>& runs) {
  for (const std::string& name : store.list(folder)) {
    const Path path = folder / name;
    try {
      if (is_hidden_name(name) || !is_folder(store, path) || is_checkpoint(store, path)) continue;
      if (exists(store, path / kRunRecordName) || is_host_folder(store, path)) {
        runs.push_back(path);
      } else if (depth > 0) {
        add_runs(store, path, depth - 1, runs);
      }
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }
}

}  // namespace

void warn_of_unreadable(const Path& entry, const Error& error) {
  if (error.kind() != Kind::io) throw error;
  log::warning("ignoring {}: {}", entry.string(), error.what());
}

void require_numbered(const Path& entry, const Error& error) {
  if (is_numbered_name(entry.filename()) || error.kind() != Kind::io) throw error;
  log::debug("{}", error.what());
}

std::vector<Listed> list_stream(Store& store, const Path& folder, const OnUnreadable& on_unreadable) {
  if (Bucket* const bucket = bucket_at(store, folder))
    return list_prefix(*bucket, folder, false, on_unreadable, read_summary);
  return Lister(store, on_unreadable, {}, read_summary).list(folder, false);
}

std::vector<Listed> list_run(Store& store, const Path& folder, const OnUnreadable& on_unreadable,
                             const NamesIn& names_in, const ReadSummary& read) {
  if (Bucket* const bucket = bucket_at(store, folder)) return list_prefix(*bucket, folder, true, on_unreadable, read);
  return Lister(store, on_unreadable, names_in, read).list(folder, true);
}

SizedListing list_run_with_sizes(Store& store, const Path& folder) {
  std::mutex mutex;
  std::map<Path, uint64_t> sizes;
  const auto read_and_measure = [&](Store& its_store, const Path& checkpoint) -> Summary {
    try {
      const Manifest manifest = read_manifest(its_store, checkpoint);
      const std::scoped_lock lock(mutex);
      sizes[checkpoint] = manifest.catalog->bytes();
      return static_cast<const Summary&>(manifest);
    } catch (const Error& error) {
      if (error.kind() == Kind::io) throw;
      log::debug("{}", error.what());
    }
    // A job would list it if its summary alone is sound.
    return read_summary(its_store, checkpoint);
  };
  SizedListing listing{.listed = list_run(store, folder, warn_of_unreadable, {}, read_and_measure)};
  for (const Listed& one : listing.listed) {
    const auto size = sizes.find(one.path);
    listing.tensor_bytes.push_back(size != sizes.end() ? std::optional(size->second) : std::nullopt);
  }
  return listing;
}

std::vector<Listed> list_neighbours(Store& store, const Path& checkpoint) {
  const Path run = checkpoint.parent_path().parent_path();
  return exists(store, run / kRunRecordName) ? list_run(store, run)
                                             : list_stream(store, checkpoint.parent_path(), warn_of_unreadable);
}

void read_listed(Store& store, Listed& listed, const ReadSummary& read) {
  read_listed_summary(store, listed, read);
  listed.mark = read_mark(store, listed.path);
}

void read_listed_summary(Store& store, Listed& listed, const ReadSummary& read) {
  try {
    read_twice_if_damaged([&] { listed.summary = std::make_shared<Summary>(read(store, listed.path)); });
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    listed.damage = error.what();
  }
}

bool is_older(const Listed& a, const Listed& b) {
  const auto sequence = [](const Listed& one) { return one.summary ? one.summary->sequence : -1; };
  if (sequence(a) != sequence(b)) return sequence(a) < sequence(b);
  // Copies and conversions have their original's sequence. It comes after them, so that it is taken for the newest.
  return a.in_place() != b.in_place() ? b.in_place() : a.path < b.path;
}

void insert_listed(std::vector<Listed>& listing, Listed one) {
  const auto place = std::ranges::upper_bound(listing, one, is_older);
  listing.insert(place, std::move(one));
}

void erase_listed(std::vector<Listed>& listing, const Path& path) {
  const auto has_path = [&](const Listed& one) { return one.path.native() == path.native(); };
  const auto found = std::ranges::find_if(listing | std::views::reverse, has_path);
  if (found != listing.rend()) listing.erase(std::prev(found.base()));
}

FolderId identify_folder(Store& store, const Path& folder) {
  return {store.resolve(folder), store.status(folder, Store::Links::follow).inode};
}

std::vector<Path> find_runs_below(Store& store, const Path& folder) {
  std::vector<Path> runs;
  if (!exists(store, folder / kRunRecordName)) add_runs(store, folder, 1, runs);
  return runs;
}

}  // namespace cairn
