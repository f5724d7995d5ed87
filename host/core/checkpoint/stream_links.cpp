#include "checkpoint/stream_links.h"

#include "base/fail.h"
#include "checkpoint/commit.h"
#include "checkpoint/users_files.h"
#include "checkpoint/verify.h"

namespace cairn {
namespace {

bool is_spare_copy(Storage& storage, const Path& copy, const Summary& summary, const Path& original) {
  try {
    const Manifest manifest = read_manifest(storage, original);
    return storage.status(original, Storage::Links::keep).type == Storage::Type::folder &&
           manifest.job == summary.job && manifest.content == summary.content &&
           find_users_files(storage, copy).empty() && !is_write_protected(storage, copy, {}) &&
           find_damage(storage, original, manifest).empty();
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    return false;
  }
}

}  // namespace

void point_link(Storage& storage, const Path& link, const std::string& name) {
  try_to(fmt::format("update the link `{}`", link.filename().string()), [&] {
    const Storage::Type type = storage.status(link, Storage::Links::keep).type;
    if (name.empty()) {
      if (type == Storage::Type::link) storage.remove(link);
      return;
    }
    if (type != Storage::Type::none && type != Storage::Type::link) fail(Kind::io, "{} is no link", link.string());
    const Path draft = staging_path(link.parent_path(), link.filename());
    try {
      remove_tree(storage, draft);
      storage.make_link(name, draft);
      storage.rename(draft, link);
    } catch (const Error&) {
      // Better none than one that passes another checkpoint off as this one.
      remove_tree(storage, link);
      throw;
    }
  });
}

void restore_copied_link(Storage& storage, const Path& link) {
  try_to(fmt::format("make a link of {}", link.string()), [&] {
    if (storage.status(link, Storage::Links::keep).type != Storage::Type::folder || !is_checkpoint(storage, link))
      return;
    const Summary summary = read_summary(storage, link);
    const Path stream = link.parent_path();
    if (summary.stream != stream.filename() || !is_plain_name(summary.name)) return;
    Path target = stream / summary.name;
    if (exists(storage, target) && is_spare_copy(storage, link, summary, target)) {
      discard(storage, link);
    } else {
      if (exists(storage, target)) target = unused_name(storage, target, "copy");
      storage.rename(link, target);
    }
    point_link(storage, link, target.filename());
  });
}

}  // namespace cairn
