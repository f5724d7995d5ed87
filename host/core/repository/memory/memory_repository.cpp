#include "repository/memory/memory_repository.h"

#include <unordered_map>

#include "manifest/verify.h"
#include "plugin/folder_tables.h"
#include "repository/layout.h"
#include "repository/listing.h"
#include "store/memory_store.h"

namespace cairn {
namespace {

class MemoryRepository final : public Repository {
 public:
  explicit MemoryRepository(std::unique_ptr<Repository> underlying) : underlying_(std::move(underlying)) {}

  const RunSite& site() const override { return underlying_->site(); }
  void lease() override { underlying_->check_lease(); }
  void check_lease() override { underlying_->check_lease(); }
  // No other job can reach this repository, and no reader can follow its aliases.
  void claim() override {}
  void require_lease() override {}
  void set_alias(const std::string& /*stream*/, const std::string& /*alias*/, const std::string& /*name*/) override {}

  std::optional<RunRecord> read_record() override { return record_ ? record_ : underlying_->read_record(); }
  void write_record(const RunRecord& record) override { record_ = record; }
  void write_file(const std::string& /*name*/, std::string_view /*text*/) override {}

  const std::vector<Listed>& list() const override { return listed_; }

  bool refresh(const std::vector<Listed>& /*recheck*/) override {
    if (has_listed_) return false;
    underlying_->refresh({});
    has_listed_ = true;
    for (const Listed& one : underlying_->list()) {
      if (changes_.contains(one.path)) continue;
      one.name().starts_with(kReplacedPrefix) ? put_back(one) : insert_listed(listed_, one);
    }
    return !underlying_->list().empty();
  }

  Occupant look_up(const std::string& stream, const std::string& name) override {
    Occupant there = underlying_->look_up(stream, name);
    const auto change = changes_.find(there.listed.path);
    return change == changes_.end() ? there : change->second.occupant;
  }

  Location open(const Listed& checkpoint) override {
    const auto change = changes_.find(checkpoint.path);
    if (change == changes_.end()) return underlying_->open(checkpoint);
    const Change& it = change->second;
    return it.original ? underlying_->open(*it.original) : Location{store_, it.files};
  }

  Condition inspect(const Listed& checkpoint) override {
    const auto change = changes_.find(checkpoint.path);
    if (change == changes_.end()) return underlying_->inspect(checkpoint);
    const Change& it = change->second;
    const std::shared_ptr<const Summary>& now = it.occupant.listed.summary;
    if (!now || !checkpoint.summary || !is_same_commit(*now, *checkpoint.summary)) return {.is_changed = true};
    return it.original ? underlying_->inspect(*it.original) : Condition();
  }

  Location begin(const std::string& stream, const std::string& token) override {
    return {store_, underlying_->begin(stream, token).path};
  }

  void abandon(const Location& draft) override { remove_tree(store_, draft.path); }

  Listed commit(const Location& draft, const std::string& stream, const std::string& name,
                Manifest& manifest) override {
    const auto [type, old] = look_up(stream, name);
    finish_manifest(manifest, old.name());
    require_files(store_, draft.path, manifest.files);
    write_text(store_, draft.path / kManifestName, encode_manifest(manifest));
    if (type != Occupant::Type::nothing) erase(old);
    Listed listed{old.path, old.real_path, old.in_subfolder, std::make_shared<Summary>(manifest)};
    add({.occupant = {Occupant::Type::checkpoint, listed}, .files = draft.path});
    return listed;
  }

  Listed mark(const Listed& occupant, const std::string& mark) override {
    const auto earlier = changes_.find(occupant.path);
    Change change = earlier != changes_.end() ? earlier->second : Change{.original = occupant};
    const bool is_checkpoint = occupant.summary || !occupant.damage.empty();
    change.occupant = {is_checkpoint ? Occupant::Type::checkpoint : Occupant::Type::other, occupant};
    Listed& marked = change.occupant.listed;
    marked.path = unused_name_beside(occupant, mark);
    marked.real_path.replace_filename(marked.name());
    free_name(occupant);
    add(change);
    return marked;
  }

  Path move_out(const Listed& checkpoint, const std::vector<std::string>& /*users_files*/) override {
    return unused_name_beside(checkpoint, "kept");
  }

  Condition remove(const Listed& checkpoint) override {
    Condition condition = inspect(checkpoint);
    if (condition.allows_removal()) erase(checkpoint);
    return condition;
  }

 private:
  /// What has a name here, in place of whatever has it in the underlying repository.
  struct Change {
    Occupant occupant;
    Path files;                      ///< in `store_`, for a checkpoint that was committed here
    std::optional<Listed> original;  ///< for one of the underlying repository's that has another name there
  };

  Path unused_name_beside(const Listed& listed, const std::string& suffix) {
    return unused_name(listed.path, suffix, [&](const Path& path) {
      return look_up(listed.stream(), path.filename()).type != Occupant::Type::nothing;
    });
  }

  void add(const Change& change) {
    changes_[change.occupant.listed.path] = change;
    if (change.occupant.type == Occupant::Type::checkpoint) insert_listed(listed_, change.occupant.listed);
  }

  /// A real lease gives a checkpoint its name again if a crash has interrupted its replacement.
  void put_back(const Listed& aside) {
    Listed listed = aside;
    listed.path.replace_filename(aside.name().substr(kReplacedPrefix.size()));
    listed.real_path.replace_filename(listed.name());
    add({.occupant = {Occupant::Type::checkpoint, listed}, .original = aside});
  }

  void free_name(const Listed& listed) {
    changes_[listed.path] = {{Occupant::Type::nothing, {listed.path, listed.real_path, listed.in_subfolder}}};
    erase_listed(listed_, listed.path);
  }

  void erase(const Listed& listed) {
    const Path files = changes_[listed.path].files;
    if (!files.empty()) remove_tree(store_, files);
    free_name(listed);
  }

  std::unique_ptr<Repository> underlying_;
  MemoryStore store_;
  std::optional<RunRecord> record_;
  bool has_listed_ = false;
  std::vector<Listed> listed_;
  std::unordered_map<std::string, Change> changes_;  ///< by path
};

}  // namespace

std::unique_ptr<Repository> make_memory_repository(std::unique_ptr<Repository> underlying) {
  return std::make_unique<MemoryRepository>(std::move(underlying));
}

}  // namespace cairn
