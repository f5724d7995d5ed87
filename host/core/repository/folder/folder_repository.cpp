#include "repository/folder/folder_repository.h"

#include "manifest/markers.h"
#include "repository/folder/commit.h"
#include "repository/folder/lease.h"
#include "repository/folder/listing_cache.h"
#include "repository/folder/move_users_files.h"
#include "repository/folder/stream_links.h"
#include "repository/layout.h"

namespace cairn {
namespace {

class FolderRepository final : public Repository {
 public:
  FolderRepository(FileSystem& disk, const RunAddress& address)
      : disk_(disk), path_(address.path), lease_(disk, address), listing_(disk, address) {}

  const RunSite& site() const override { return lease_.site(); }
  void lease() override { lease_.take(); }
  void check_lease() override { lease_.check(); }
  void claim() override { lease_.claim(); }
  void require_lease() override { lease_.require_claim(); }

  std::optional<RunRecord> read_record() override { return read_run_record(disk_, path_); }
  void write_record(const RunRecord& record) override { disk_.put(path_ / kRunRecordName, encode_run_record(record)); }

  void write_file(const std::string& name, std::string_view text) override {
    lease_.require_claim();
    disk_.put(path_ / name, text);
  }

  const std::vector<Listed>& list() const override { return listing_.all(); }

  bool refresh(const std::vector<Listed>& recheck) override {
    if (!lease_.is_held() && !is_folder(disk_, path_)) return false;
    for (const Listed& one : recheck) listing_.read_again(one.path);
    return listing_.refresh();
  }

  Occupant look_up(const std::string& stream, const std::string& name) override {
    Listed listed = listed_at(stream, name);
    const Store::Status status = disk_.status(listed.path, Store::Links::keep);
    if (status.read_only) return {Occupant::Type::write_protected, listed};
    Occupant::Type type = status.type == Store::Type::none ? Occupant::Type::nothing : Occupant::Type::other;
    if (status.type == Store::Type::folder && is_checkpoint(disk_, listed.path)) {
      type = Occupant::Type::checkpoint;
      read_listed(disk_, listed);
    }
    listing_.compare_with(listed);
    return {type, listed};
  }

  Location open(const Listed& checkpoint) override { return {disk_, checkpoint.path}; }

  Condition inspect(const Listed& checkpoint) override {
    const Manifest manifest = manifest_if_sound(disk_, checkpoint.path);
    const bool is_link = disk_.status(checkpoint.path, Store::Links::keep).type == Store::Type::link;
    if (is_link || !checkpoint.summary || !is_same_commit(manifest, *checkpoint.summary)) {
      listing_.read_again(checkpoint.path);
      return {.is_changed = true};
    }
    Condition condition{.users_files = find_users_files(disk_, checkpoint.path, manifest)};
    condition.is_write_protected =
        is_write_protected(disk_, checkpoint.path, condition.users_files) || exists(disk_, checkpoint.path / kMarkName);
    return condition;
  }

  Location begin(const std::string& stream, const std::string& token) override {
    return {disk_, staging_path(path_ / stream, token)};
  }

  void abandon(const Location& draft) override { remove_tree(disk_, draft.path); }

  Listed commit(const Location& draft, const std::string& stream, const std::string& name,
                Manifest& manifest) override {
    Listed listed = listed_at(stream, name);
    lease_.require_claim();
    commit_folder(disk_, draft.path, manifest, listed.path);
    listed.summary = std::make_shared<Summary>(manifest);
    listing_.add(listed);
    return listed;
  }

  void set_alias(const std::string& stream, const std::string& alias, const std::string& name) override {
    point_link(disk_, path_ / stream / alias, name);
  }

  Listed mark(const Listed& occupant, const std::string& mark) override {
    lease_.require_claim();
    Listed marked = occupant;
    marked.path = set_aside(disk_, occupant.path, mark);
    marked.real_path.replace_filename(marked.name());
    listing_.erase(occupant.path);
    if (marked.summary || !marked.damage.empty()) listing_.add(marked);
    return marked;
  }

  Path move_out(const Listed& checkpoint, const std::vector<std::string>& users_files) override {
    lease_.require_claim();
    return move_beside(disk_, checkpoint.path, users_files);
  }

  Condition remove(const Listed& checkpoint) override {
    const Path& path = checkpoint.path;
    lease_.require_claim();
    // One that it had replaced, and that could not be deleted then, must not come back in its place.
    recover_replacement(disk_, path);
    Condition condition = inspect(checkpoint);
    if (!condition.allows_removal()) return condition;
    const Path kept = condition.users_files.empty() ? Path() : move_beside(disk_, path, condition.users_files);
    discard(disk_, path);
    if (!kept.empty()) disk_.rename(kept, path);
    listing_.erase(path);
    return condition;
  }

 private:
  Listed listed_at(const std::string& stream, const std::string& name) {
    return {.path = path_ / stream / name, .real_path = disk_.resolve(path_ / stream) / name, .in_subfolder = true};
  }

  FileSystem& disk_;
  Path path_;
  FolderLease lease_;
  ListingCache listing_;
};

}  // namespace

std::unique_ptr<Repository> make_folder_repository(FileSystem& disk, const RunAddress& address) {
  return std::make_unique<FolderRepository>(disk, address);
}

}  // namespace cairn
