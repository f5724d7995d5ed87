#include "repository/users_files.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "cairn/model_files.hpp"
#include "manifest/markers.h"
#include "manifest/verify.h"
#include "plugin/folder_tables.h"
#include "store/folder_reader.h"

namespace cairn {
namespace {

/// Tells Cairn's files in a checkpoint from the user's.
class Authorship {
 public:
  Authorship(Store& store, const Path& checkpoint, const Manifest& manifest)
      : store_(store), manifest_(manifest), folder_(store, checkpoint, manifest_.files), names_(folder_.names()) {}

  /// For a name that is there, and is no folder that Cairn has files in.
  bool is_users(const std::string& name) const {
    if (name == kClaimName || name == kMarkName) return false;
    if (is_host_file(name) && (name == kManifestName || names_.empty())) return false;
    if (!std::ranges::binary_search(names_, name) || manifest_.edited.contains(name)) return true;
    const Path path = folder_.path() / name;
    const Store::Status status = store_.status(path, Store::Links::follow);
    if (status.type != Store::Type::file || status.size != folder_.size(name)) return true;
    // Reading everything would be slow, so only what people edit by hand is read.
    const bool is_editable = name.ends_with(".json") || (status.size <= kBlockSize && !may_hold_tensors(name));
    return is_editable && !name.starts_with(std::string(kHostFolder) + "/ranks/") && !is_as_recorded(folder_, name);
  }

  void find_users_files(const std::string& prefix, std::vector<std::string>& found) const {
    for (const std::string& entry : store_.list(folder_.path() / prefix)) {
      const std::string name = prefix + entry;
      const auto next = std::ranges::lower_bound(names_, name + "/");
      if (next == names_.end() || !next->starts_with(name + "/")) {
        if (is_users(name)) found.push_back(name);
      } else if (is_real_folder(store_, folder_.path() / name)) {
        find_users_files(name + "/", found);
      } else {
        found.push_back(name);
      }
    }
  }

 private:
  Store& store_;
  const Manifest& manifest_;
  FolderReader folder_;
  std::vector<std::string> names_;
};

bool has_read_only_folder(Store& store, const Path& checkpoint, const std::string& inner,
                          const std::vector<std::string>& passed_over) {
  const Path path = inner.empty() ? checkpoint : checkpoint / inner;
  const Store::Status status = store.status(path, Store::Links::keep);
  if (status.type != Store::Type::folder) return false;
  if (status.read_only || std::ranges::count(passed_over, inner) > 0) return status.read_only;
  return std::ranges::any_of(store.list(path), [&](const std::string& name) {
    return has_read_only_folder(store, checkpoint, Path(inner) / name, passed_over);
  });
}

}  // namespace

bool is_real_folder(Store& store, const Path& path) {
  return store.status(path, Store::Links::keep).type == Store::Type::folder;
}

Manifest manifest_if_sound(Store& store, const Path& checkpoint) {
  Manifest manifest;
  try {
    read_twice_if_damaged([&] { manifest = read_manifest(store, checkpoint); });
  } catch (const Error& error) {
    if (error.kind() == Kind::io) throw;
    log::debug("{}", error.what());
  }
  return manifest;
}

std::vector<std::string> find_users_files(Store& store, const Path& checkpoint) {
  return find_users_files(store, checkpoint, manifest_if_sound(store, checkpoint));
}

std::vector<std::string> find_users_files(Store& store, const Path& checkpoint, const Manifest& manifest) {
  std::vector<std::string> names;
  Authorship(store, checkpoint, manifest).find_users_files("", names);
  return names;
}

bool is_write_protected(Store& store, const Path& checkpoint, const std::vector<std::string>& users_files) {
  return has_read_only_folder(store, checkpoint, "", users_files);
}

bool has_users_file(Store& store, const Path& checkpoint, const std::string& name) {
  return exists(store, checkpoint / name) &&
         Authorship(store, checkpoint, manifest_if_sound(store, checkpoint)).is_users(name);
}

bool clashes(const Path& file, const std::function<bool(const Path&)>& is_taken) {
  const std::string name = file.filename();
  std::optional<Path> index;
  if (const auto usual = parse_usual_name(name); usual && usual->kind == UsualName::Kind::single && !usual->is_pickle) {
    index = file.parent_path() / UsualName{usual->stem, usual->variant, UsualName::Kind::index}.file();
  }
  // Such a file is left by `zstd -d`. Beside the new weights, it would be the one that loaders take.
  const bool hides_weights =
      is_taken(file.string() + ".zst") || is_taken(file.string() + ".planes") || (index && is_taken(*index));
  return is_taken(file) || hides_weights;
}

void warn_of_clash(const Path& file, const Path& kept) {
  log::warning("the old {} was not as Cairn had written it, so it is kept as {}", file.string(),
               kept.filename().string());
}

void yield_to_model_card(Store& store, const Path& destination, const Path& draft, Manifest& manifest) {
  const std::string card = "README.md";
  const auto record = std::ranges::find(manifest.files, card, &FileRecord::name);
  if (record == manifest.files.end() || !has_users_file(store, destination, card)) return;
  manifest.files.erase(record);
  store.remove(draft / card);
  log::warning("the source's {} is not carried over, since {} has one of yours", card, destination.string());
}

bool is_spare_copy(Store& store, const Path& copy, const Summary& summary, const Path& original) {
  try {
    const Manifest manifest = read_manifest(store, original);
    return is_real_folder(store, original) && manifest.job == summary.job && manifest.content == summary.content &&
           find_users_files(store, copy).empty() && !is_write_protected(store, copy, {}) &&
           find_damage(store, original, manifest).empty();
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    return false;
  }
}

}  // namespace cairn
