#include "repository/bucket/publication.h"

#include <algorithm>
#include <set>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "base/try_to.h"
#include "base/url.h"
#include "manifest/markers.h"
#include "plugin/folder_tables.h"
#include "repository/bucket/bucket_lease.h"
#include "repository/bucket/claim.h"
#include "repository/layout.h"
#include "repository/users_files.h"
#include "store/prefix_view.h"

namespace cairn {
namespace {

/// Gives whether a checkpoint is there, and throws for anything else.
bool require_replaceable(PrefixView& view, const Path& path) {
  // A console makes an empty object under a folder's own key.
  if (std::ranges::all_of(view.keys(), &std::string::empty)) return false;
  if (!is_checkpoint(view, path)) {
    fail(Kind::usage, "{} exists, and is no checkpoint, so not even --overwrite replaces it. Choose another name.",
         path.string());
  }
  return true;
}

/// Holds one destination against other commands.
class Publication {
 public:
  Publication(Bucket& bucket, const Path& path)
      : bucket_(bucket),
        path_(path),
        staging_start_(".cairn-incoming-" + path.filename().string() + "."),
        lease_(bucket, path.parent_path() / (".cairn-lease-" + path.filename().string()),
               BucketLease::Ending::removed) {
    if (const auto holder = lease_.take(0)) {
      fail(Kind::usage, "another command is writing {}: {}. Wait for it, or choose another name.", path.string(),
           *holder);
    }
  }

  /// Completes a copy that has begun to replace what was there, and deletes every other staging folder.
  void settle() {
    require_lease();
    const std::optional<Claim> claim = read_claim(bucket_, path_);
    if (claim && claim->url == path_ && !claim->staged.empty()) {
      exists(bucket_, path_ / kManifestName) ? bucket_.remove(path_ / kClaimName) : copy_into_place(*claim);
    }
    for (const Bucket::Entry& entry : bucket_.find(path_.parent_path(), {.start = staging_start_})) {
      if (from_hex(entry.name.substr(staging_start_.size()))) delete_staging(path_.parent_path() / entry.name);
    }
  }

  void publish(Manifest& manifest, const std::function<void(const Path& staging)>& write) {
    const Path staging = path_.parent_path() / (staging_start_ + lease_.id());
    // It also makes the folder show in a listing, while it has only unfinished uploads.
    bucket_.put(staging / kClaimName, encode_claim({.url = staging, .lease = lease_.id()}));
    write(staging);
    yield_to_model_card(bucket_, path_, staging, manifest);
    finish_manifest(manifest, path_.filename());
    commit_prefix(bucket_, staging, manifest, [&] { require_lease(); });

    const Claim claim{.url = path_, .lease = lease_.id(), .files = make_way(manifest), .staged = staging.filename()};
    require_lease();
    bucket_.put(path_ / kClaimName, encode_claim(claim));
    require_lease();
    bucket_.remove(path_ / kManifestName);
    copy_into_place(claim);
    try_to("tidy up", [&] { delete_staging(staging); });
  }

 private:
  void require_lease() {
    if (!lease_.is_still_held()) fail(Kind::failed, "another command has taken over {}", path_.string());
  }

  /// Saves the user's files that clash with the new ones, and gives the keys that must go.
  std::vector<std::string> make_way(const Manifest& manifest) {
    PrefixView old(bucket_, path_);
    if (!require_replaceable(old, path_)) return {};
    std::set<Path> incoming;
    for (const FileRecord& file : manifest.files) incoming.insert(path_ / file.name);
    const auto is_incoming = [&](const Path& file) { return incoming.contains(file); };

    const std::vector<std::string> users_files = find_users_files(old, path_);
    std::vector<std::string> doomed = cairns_files_among(old.keys(), users_files);
    const std::set<std::string> cairns(doomed.begin(), doomed.end());
    for (const std::string& key : old.keys()) {
      if (cairns.contains(key) || !is_inner_name(key) || !clashes(path_ / key, is_incoming)) continue;
      const Path kept =
          unused_name(path_ / key, "kept", [&](const Path& other) { return exists(old, other) || is_incoming(other); });
      bucket_.copy(path_ / key, kept);
      warn_of_clash(path_ / key, kept);
      doomed.push_back(key);
    }
    if (!users_files.empty()) {
      log::info("kept what Cairn had not written in {}: {}", path_.string(), join_some(users_files, 20));
    }
    // A delete that was given up could still arrive after the copy, so those are only overwritten.
    std::erase_if(doomed, [&](const std::string& key) { return is_incoming(path_ / key); });
    return doomed;
  }

  void copy_into_place(const Claim& claim) {
    const Path staging = path_.parent_path() / claim.staged;
    const Manifest manifest = read_manifest(bucket_, staging);
    // The server copies a large file as an upload.
    try_to("tidy up", [&] { bucket_.abort_uploads(path_); });
    bucket_.remove_all(path_, claim.files.value_or(std::vector<std::string>()));
    ThreadPool::network().for_each(manifest.files.size(), [&](size_t i) {
      if (lease_.is_known_to_be_lost()) require_lease();
      bucket_.copy(staging / manifest.files[i].name, path_ / manifest.files[i].name);
    });
    commit_prefix(bucket_, path_, manifest, [&] { require_lease(); });
  }

  void delete_staging(const Path& staging) {
    try_to("tidy up", [&] { bucket_.abort_uploads(staging); });
    bucket_.remove_all(staging, bucket_.keys_in(staging));
  }

  Bucket& bucket_;
  Path path_;
  std::string staging_start_;  ///< a staging folder's name is this and the id of its maker's lease
  BucketLease lease_;
};

}  // namespace

bool check_destination_prefix(Bucket& bucket, const Path& path) {
  if (parse_url(path).value().key.empty()) {
    fail(Kind::usage, "{} is a whole bucket. Name a folder in it, such as {}/model", path.string(), path.string());
  }
  if (const std::optional<Claim> claim = read_claim(bucket, path); claim && !claim->staged.empty()) {
    Publication(bucket, path).settle();
  }
  if (bucket.read(path, 0, {})) fail(Kind::usage, "{} exists, and is a file. Choose another name.", path.string());
  PrefixView view(bucket, path);
  return require_replaceable(view, path);
}

void publish_prefix(Bucket& bucket, const Path& path, Manifest& manifest,
                    const std::function<void(const Path& staging)>& write) {
  Publication publication(bucket, path);
  publication.settle();
  try {
    publication.publish(manifest, write);
  } catch (...) {
    try_to("tidy up", [&] { publication.settle(); });
    throw;
  }
}

}  // namespace cairn
