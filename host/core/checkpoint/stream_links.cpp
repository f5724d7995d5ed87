#include "checkpoint/stream_links.h"

#include "base/fail.h"
#include "checkpoint/commit.h"

namespace cairn {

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

}  // namespace cairn
