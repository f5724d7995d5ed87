// The bucket's commit protocol. With no rename, a checkpoint is written under its own name, and exists from when its
// manifest does. A claim lies beside its files while they are written or removed, so that whatever a crash leaves can
// be told from a checkpoint, and from what other people are uploading.
#pragma once

#include "manifest/manifest.h"
#include "store/bucket.h"

namespace cairn {

struct Claim {
  Path url;           ///< of the checkpoint, so that a copy of the claim elsewhere counts for nothing
  std::string run;    ///< the run's URL; empty for a command's claim
  std::string lease;  ///< the id of its maker's lease
  /// What is to be deleted. Nothing for a new checkpoint, where all that lies below the URL is its maker's.
  std::optional<std::vector<std::string>> files;
  std::string staged;  ///< for a command: the neighbouring folder that has the whole new checkpoint
};

std::string encode_claim(const Claim& claim);
/// Nothing if the folder has none.
std::optional<Claim> read_claim(Store& store, const Path& folder);

/// Begins a checkpoint. Gives false if any key lies below its URL.
bool claim_prefix(Bucket& bucket, const Claim& claim);

/// Commits a claimed checkpoint whose manifest is finished, and whose files must all be there. `confirm` is called at
/// the last moment, and throws to prevent that. After any failure, only withdraw() tells whether it was committed.
void commit_prefix(Bucket& bucket, const Path& url, const Manifest& manifest, const std::function<void()>& confirm);

/// Deletes a checkpoint's manifest, and then the claim's `files`. `confirm` is as above.
void remove_prefix(Bucket& bucket, const Claim& claim, const std::function<void()>& confirm);

/// Settles a claim whose work was cut short. A checkpoint that has its manifest stays. Otherwise a tombstone takes the
/// manifest's place, so that its maker cannot commit even if it is still alive, and the files go.
void withdraw(Bucket& bucket, const Claim& claim);

/// The keys of a checkpoint's files: all but its manifest, its claim, and what is among or in `users_files`.
std::vector<std::string> cairns_files_among(std::vector<std::string> keys, const std::vector<std::string>& users_files);

}  // namespace cairn
