#include "repository/bucket/bucket_repository.h"

#include <algorithm>

#include "base/fail.h"
#include "base/try_to.h"
#include "base/warn_once.h"
#include "config/check_config.h"
#include "manifest/markers.h"
#include "plugin/folder_tables.h"
#include "repository/bucket/bucket_lease.h"
#include "repository/bucket/bucket_listing.h"
#include "repository/bucket/claim.h"
#include "repository/bucket/probe.h"
#include "repository/layout.h"
#include "repository/users_files.h"
#include "store/prefix_view.h"

namespace cairn {
namespace {

/// A token from reserve() is this and then the checkpoint's name.
constexpr std::string_view kReserved = "/";

class BucketRepository final : public Repository {
 public:
  BucketRepository(Bucket& bucket, const RunAddress& address)
      : bucket_(bucket),
        address_(address),
        path_(normal_path(address.path)),
        site_{.path = path_, .folder = {.path = path_}},
        lease_(bucket, path_ / kLeaseName, BucketLease::Ending::released),
        listing_(bucket, path_, true) {
    for (const Stream& stream : address.config.streams) site_.streams.insert(stream.id);
  }

  const RunSite& site() const override { return site_; }

  void lease() override {
    explain_if_unusable([&] {
      refuse_if_held_by(lease_.take(address_.patience));
      if (!honours_conditions(bucket_, path_ / ".cairn-probe")) warn_of_ignored_conditions();
    });
    refresh({});
    clear_leftovers();
  }

  void check_lease() override {
    explain_if_unusable([&] { refuse_if_held_by(lease_.check_free(address_.patience)); });
  }

  // Taking the lease has displaced any other job already.
  void claim() override {}

  void require_lease() override {
    if (lease_.is_still_held()) return;
    // Of this kind, so that it ends the run whatever `on_error` says.
    fail(Kind::usage, "another job has taken over {}, so nothing more is committed. Stop this job.", path_.string());
  }

  std::optional<RunRecord> read_record() override { return read_run_record(bucket_, path_); }
  void write_record(const RunRecord& record) override {
    write_file(std::string(kRunRecordName), encode_run_record(record));
  }

  void write_file(const std::string& name, std::string_view text) override {
    // By compare-and-swap, so that a job which is frozen just after its check cannot undo what its successor writes.
    constexpr int kMostRaces = 3;
    const Path path = path_ / name;
    for (int race = 0; race < kMostRaces; ++race) {
      const std::optional<Bucket::Object> old = bucket_.read(path, 0, {});
      require_lease();
      if (bucket_.write_own(path, text, old ? old->version : "")) return;
    }
    fail(Kind::io, "cannot write {}: something else keeps changing it", path.string());
  }

  const std::vector<Listed>& list() const override { return listing_.all(); }

  bool refresh(const std::vector<Listed>& recheck) override {
    for (const Listed& one : recheck) listing_.look_later(one.path);
    return listing_.refresh([&](const Path& entry, const Error& error) {
      if (site_.streams.contains(entry.lexically_relative(path_).begin()->string()) || error.kind() != Kind::io)
        throw error;
      warn_once_(entry, fmt::format("ignoring {}: {}", entry.string(), error.what()));
    });
  }

  Occupant look_up(const std::string& stream, const std::string& name) override {
    const Path path = path_ / stream / name;
    if (!drafts_.contains(path)) listing_.look_now(path);
    std::optional<Listed> newest = listing_.newest_named(path);
    if (newest && newest->path != path) {
      listing_.look_now(newest->path);
      newest = listing_.newest_named(path);
    }
    // Whatever else lies under the name is in nobody's way, since the draft has got another.
    return newest ? Occupant{Occupant::Type::checkpoint, *newest} : Occupant{.listed = {path, path, true}};
  }

  Location open(const Listed& checkpoint) override { return {bucket_, checkpoint.path}; }

  Condition inspect(const Listed& checkpoint) override {
    PrefixView view(bucket_, checkpoint.path);
    return condition_of(checkpoint, view);
  }

  std::string reserve(const std::string& stream, const std::string& name, const std::string& /*token*/) override {
    if (lease_.is_known_to_be_lost()) require_lease();
    try_to("tidy up", [&] { withdraw_unsettled(); });
    for (int number = 1;; ++number) {
      const Claim claim = claim_on(path_ / stream / numbered_name(name, number));
      // A request that was given up may still arrive, so a job never comes back to a name.
      if (!used_.insert(claim.url).second || listing_.has(claim.url) || !claim_prefix(bucket_, claim)) continue;
      drafts_.insert(claim.url);
      return std::string(kReserved) + claim.url.filename().string();
    }
  }

  Location begin(const std::string& stream, const std::string& token) override {
    const Path folder = path_ / stream;
    return {bucket_,
            token.starts_with(kReserved) ? folder / token.substr(kReserved.size()) : staging_path(folder, token)};
  }

  void abandon(const Location& draft) override {
    if (drafts_.erase(draft.path) > 0) {
      unsettled_.push_back(claim_on(draft.path));
      withdraw_unsettled();
    } else if (is_hidden_name(draft.path.filename())) {
      bucket_.remove_all(draft.path, bucket_.keys_in(draft.path));
    }
  }

  Listed commit(const Location& draft, const std::string& /*stream*/, const std::string& /*name*/,
                Manifest& manifest) override {
    if (!drafts_.contains(draft.path)) fail(Kind::failed, "{} was not reserved", draft.path.string());
    finish_manifest(manifest, draft.path.filename());
    commit_prefix(bucket_, draft.path, manifest, [&] { require_lease(); });
    drafts_.erase(draft.path);
    Listed listed{draft.path, draft.path, true, std::make_shared<Summary>(manifest)};
    listing_.add(listed);
    return listed;
  }

  void set_alias(const std::string& stream, const std::string& alias, const std::string& name) override {
    const Path path = path_ / stream / alias;
    try_to(fmt::format("update `{}`", alias), [&] {
      // Some servers go on listing a folder for a while after its last object has gone.
      if (listing_.has(path) && !bucket_.keys_in(path).empty()) {
        return warn_once_(path,
                          fmt::format("{} is a folder, so it does not follow the run. Name {} instead, or delete it.",
                                      path.string(), path.parent_path().string()));
      }
      if (!lease_.is_still_held()) return;
      try {
        name.empty() ? bucket_.remove(path) : bucket_.put(path, name + "\n");
      } catch (const Error&) {
        // Better none than one that passes another checkpoint off as this one.
        bucket_.remove(path);
        throw;
      }
    });
  }

  Listed mark(const Listed& occupant, const std::string& mark) override {
    require_lease();
    // One without a manifest may be an upload that is still going on, so its mark lasts only for this job.
    if (bucket_.read(occupant.path / kManifestName, 0, {})) bucket_.put(occupant.path / kMarkName, mark + "\n");
    Listed marked = occupant;
    marked.mark = mark;
    listing_.add(marked);
    return marked;
  }

  // The new checkpoint has a prefix of its own, so they can stay where they are.
  Path move_out(const Listed& checkpoint, const std::vector<std::string>& /*users_files*/) override {
    return checkpoint.path;
  }

  Condition remove(const Listed& checkpoint) override {
    require_lease();
    PrefixView view(bucket_, checkpoint.path);
    Condition condition = condition_of(checkpoint, view);
    if (!condition.allows_removal()) return condition;
    Claim claim = claim_on(checkpoint.path);
    claim.files = cairns_files_among(view.keys(), condition.users_files);
    used_.insert(checkpoint.path);
    try {
      remove_prefix(bucket_, claim, [&] { require_lease(); });
    } catch (const Error&) {
      listing_.look_later(checkpoint.path);
      unsettled_.push_back(claim);
      throw;
    }
    listing_.erase(checkpoint.path);
    return condition;
  }

 private:
  Claim claim_on(const Path& url) const { return {.url = url, .run = path_, .lease = lease_.id()}; }

  void explain_if_unusable(const std::function<void()>& work) const {
    try {
      work();
    } catch (const Error& error) {
      if (error.kind() != Kind::io && error.kind() != Kind::usage) throw;
      fail(Kind::usage, "{}: {}", key_title(address_.config, address_.key), error.what());
    }
  }

  void refuse_if_held_by(const std::optional<std::string>& holder) const {
    if (!holder) return;
    fail(Kind::failed, "another job is using {}: {}. Stop it, or give this run another {}.", path_.string(), *holder,
         address_.key);
  }

  void warn_of_ignored_conditions() const {
    log::warning(
        "the server of {} accepts conditional writes but ignores them. Checkpoints stay whole while one job runs, but "
        "two that start together may both go on, and damage each other's. Make sure that only one uses this run.",
        path_.string());
  }

  /// Commands take NAME for NAME.v2 if NAME is no checkpoint, so that is where a user may put a mark.
  bool is_marked_by_its_plain_name(const Listed& checkpoint) {
    const Path plain = checkpoint.path.parent_path() / name_without_number(checkpoint.name());
    return plain != checkpoint.path && bucket_.read(plain / kMarkName, 0, {}) && !is_checkpoint(bucket_, plain);
  }

  Condition condition_of(const Listed& checkpoint, PrefixView& view) {
    const Manifest manifest = manifest_if_sound(view, checkpoint.path);
    if (!checkpoint.summary || !is_same_commit(manifest, *checkpoint.summary)) {
      listing_.look_later(checkpoint.path);
      return {.is_changed = true};
    }
    return {.is_write_protected = exists(view, checkpoint.path / kMarkName) || is_marked_by_its_plain_name(checkpoint),
            .users_files = find_users_files(view, checkpoint.path, manifest)};
  }

  void withdraw_unsettled() {
    for (; !unsettled_.empty(); unsettled_.pop_back()) withdraw(bucket_, unsettled_.back());
  }

  void clear_leftovers() {
    for (const Path& folder : listing_.claimed()) {
      std::optional<Claim> claim;
      try {
        claim = read_claim(bucket_, folder);
      } catch (const Error& error) {
        if (error.kind() == Kind::io) throw;
        log::warning("leaving {} as it is: {}", folder.string(), error.what());
      }
      if (!claim || claim->run != path_ || claim->url != folder) continue;
      // If this job was frozen since it took the lease, the claim may be its successor's.
      require_lease();
      withdraw(bucket_, *claim);
      listing_.look_later(folder);
    }
    for (const Path& folder : listing_.hidden()) {
      const bool is_scratch = folder.filename().string().starts_with(kStagingPrefix);
      if (!is_scratch || !site_.streams.contains(folder.parent_path().filename())) continue;
      try_to("tidy up", [&] { bucket_.remove_all(folder, bucket_.keys_in(folder)); });
    }
    for (const Stream& stream : address_.config.streams) {
      remove_copied_alias(path_ / stream.id / "latest");
      if (stream.keep.best > 0) remove_copied_alias(path_ / stream.id / "best");
    }
  }

  /// An upload of a folder follows its links, and so has a second copy of a checkpoint in the place of each.
  void remove_copied_alias(const Path& alias) {
    const auto copy = std::ranges::find(list(), alias, &Listed::path);
    if (copy == list().end() || !copy->summary || !is_inner_name(copy->summary->name)) return;
    const Path original = alias.parent_path() / copy->summary->name;
    try_to("tidy up", [&, listed = *copy] {
      if (original != alias && is_spare_copy(bucket_, alias, *listed.summary, original)) remove(listed);
    });
  }

  Bucket& bucket_;
  RunAddress address_;
  Path path_;
  RunSite site_;
  BucketLease lease_;
  BucketListing listing_;
  std::set<Path> drafts_;         ///< reserved, and neither committed nor abandoned
  std::set<Path> used_;           ///< every name that this job has tried to write, or has removed
  std::vector<Claim> unsettled_;  ///< its own, that a failure has left behind
  WarnOnce warn_once_;
};

}  // namespace

std::unique_ptr<Repository> make_bucket_repository(Bucket& bucket, const RunAddress& address) {
  return std::make_unique<BucketRepository>(bucket, address);
}

}  // namespace cairn
