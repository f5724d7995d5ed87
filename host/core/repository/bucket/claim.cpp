#include "repository/bucket/claim.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/thread_pool.h"
#include "base/try_to.h"
#include "cairn/limits.hpp"
#include "manifest/markers.h"
#include "manifest/sealed.h"
#include "manifest/verify.h"
#include "plugin/folder_tables.h"
#include "store/prefix_view.h"

namespace cairn {
namespace {

constexpr int kClaimFormat = 1;

/// On a disk, the second to create a file would have failed. Here it has replaced the first one's.
void refuse_files_written_twice(const Path& url, const Manifest& manifest) {
  const auto twice = std::ranges::adjacent_find(manifest.files, {}, &FileRecord::name);
  if (twice != manifest.files.end()) fail(Kind::failed, "the plugin wrote {} twice", (url / twice->name).string());
}

/// A job may be frozen between a write whose reply was lost and its retry. If its successor has pruned the checkpoint
/// meanwhile, the retry makes a manifest with no files.
void take_back_if_bare(Bucket& bucket, PrefixView& view, const Path& url, const Manifest& manifest,
                       const std::function<void()>& confirm) {
  const auto is_there = [&](const FileRecord& file) { return exists(view, url / file.name); };
  if (manifest.files.empty() || std::ranges::any_of(manifest.files, is_there)) return;
  bucket.remove(url / kManifestName);
  confirm();
  fail(Kind::io, "{} was deleted while it was being committed", url.string());
}

}  // namespace

std::string encode_claim(const Claim& claim) {
  return seal(kClaimFormat, {{"url", Json(claim.url.string()).dump()},
                             {"run", Json(claim.run).dump()},
                             {"lease", Json(claim.lease).dump()},
                             {"files", (claim.files ? Json(*claim.files) : Json()).dump()},
                             {"staged", Json(claim.staged).dump()}});
}

std::optional<Claim> read_claim(Store& store, const Path& folder) {
  const Path path = folder / kClaimName;
  if (!exists(store, path)) return std::nullopt;
  const std::string text = read_text(store, path, kMaxWholeFileSize);
  Claim claim;
  unseal(text, path, kClaimFormat, [&](std::string_view /*members*/) {
    const Json json = parse_json(text);
    claim = {json.at("url").get<std::string>(), json.at("run"), json.at("lease"), std::nullopt, json.at("staged")};
    if (!json.at("files").is_null()) claim.files = json.at("files").get<std::vector<std::string>>();
    const auto leaves_the_folder = [](const std::string& name) { return std::ranges::count(Path(name), "..") > 0; };
    if (claim.staged.find('/') != std::string::npos || leaves_the_folder(claim.staged) ||
        std::ranges::any_of(claim.files.value_or(std::vector<std::string>()), leaves_the_folder)) {
      fail(Kind::damaged, "it names something outside its checkpoint");
    }
  });
  return claim;
}

bool claim_prefix(Bucket& bucket, const Claim& claim) {
  const Path key = claim.url / kClaimName;
  if (!bucket.find(claim.url, {.wanted = 1}).empty() || !bucket.write_own(key, encode_claim(claim), "")) return false;
  // If this job was frozen between those two, its successor may have committed a checkpoint here meanwhile.
  const std::vector<Bucket::Entry> found = bucket.find(claim.url, {.wanted = 2});
  if (found.size() == 1 && found[0].name == kClaimName) return true;
  const std::optional<Claim> there = read_claim(bucket, claim.url);
  if (there && there->lease == claim.lease) bucket.remove(key);
  return false;
}

void commit_prefix(Bucket& bucket, const Path& url, const Manifest& manifest, const std::function<void()>& confirm) {
  refuse_files_written_twice(url, manifest);
  const std::string text = encode_manifest(manifest);
  PrefixView view(bucket, url);
  confirm();
  // The listing stands in for the condition on a server that ignores it.
  const bool is_free = !exists(view, url / kManifestName);
  if (is_free) require_files(view, url, manifest.files);
  if (!is_free || !bucket.write_own(url / kManifestName, text, "")) {
    confirm();
    fail(Kind::io, "cannot commit {}: something else has put a {} there", url.string(), kManifestName);
  }
  std::optional<PrefixView> after;
  const std::array<std::function<void()>, 2> errands{[&] { bucket.remove(url / kClaimName); },
                                                     [&] { after.emplace(bucket, url); }};
  ThreadPool::network().for_each(errands.size(), [&](size_t i) { try_to("tidy up", errands[i]); });
  if (after) take_back_if_bare(bucket, *after, url, manifest, confirm);
}

void remove_prefix(Bucket& bucket, const Claim& claim, const std::function<void()>& confirm) {
  bucket.put(claim.url / kClaimName, encode_claim(claim));
  confirm();
  bucket.remove(claim.url / kManifestName);
  bucket.remove_all(claim.url, claim.files.value());
  bucket.remove(claim.url / kClaimName);
}

void withdraw(Bucket& bucket, const Claim& claim) {
  const Path manifest = claim.url / kManifestName;
  // It looks first, since a server that ignores the condition would put the tombstone in place of a manifest.
  if (!bucket.read(manifest, 0, {})) bucket.write(manifest, kTombstone, "");
  const std::optional<Bucket::Object> there = bucket.read(manifest, 0, {});
  if (!there) fail(Kind::io, "cannot write {}: it is not there after it was written", manifest.string());
  if (has_tombstone(bucket, claim.url, there->size)) {
    // Before the files, so that no upload can be completed after they have been listed.
    try_to("tidy up", [&] { bucket.abort_uploads(claim.url); });
    bucket.remove_all(claim.url, claim.files ? *claim.files : cairns_files_among(bucket.keys_in(claim.url), {}));
  }
  bucket.remove(claim.url / kClaimName);
}

std::vector<std::string> cairns_files_among(std::vector<std::string> keys,
                                            const std::vector<std::string>& users_files) {
  std::erase_if(keys, [&](const std::string& key) {
    const auto holds_it = [&](const std::string& name) { return key == name || key.starts_with(name + "/"); };
    // Cairn writes no key that a listing of names would pass over. A console's marker of a folder is nobody's.
    const bool is_odd = !key.empty() && !key.ends_with('/') && !is_inner_name(key);
    return key == kManifestName || key == kClaimName || is_odd || std::ranges::any_of(users_files, holds_it);
  });
  return keys;
}

}  // namespace cairn
