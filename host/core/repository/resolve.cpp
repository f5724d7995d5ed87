#include "repository/resolve.h"

#include <algorithm>
#include <ranges>

#include "base/environment.h"
#include "base/fail.h"
#include "base/text.h"
#include "repository/layout.h"

namespace cairn {
namespace {

[[noreturn]] void fail_missing(Store& store, const Path& path) {
  const Path parent = normal_path(path).parent_path();
  if (exists(store, normal_path(path))) {
    const bool has_others = !list_stream(store, parent).empty();
    fail(Kind::usage, "{} is a link to something that is gone. {}", path.string(),
         has_others ? "For the newest checkpoint that is left, name " + parent.string() + " instead."
                    : "Put back what it leads to, or name another checkpoint.");
  }
  std::vector<std::string> folders = is_folder(store, parent) ? store.list(parent) : std::vector<std::string>();
  const std::string name = normal_path(path).filename();
  std::optional<std::string> meant;
  // Advice to try a dangling link would lead nowhere.
  while ((meant = near_miss(name, folders)) && !is_folder(store, parent / *meant)) std::erase(folders, *meant);
  fail(Kind::usage, "there is no checkpoint at {}.{}", path.string(),
       meant ? " Did you mean " + (parent / *meant).string() + "?" : "");
}

/// Gives the folder itself if it has none. It may be a model folder from elsewhere.
Path newest_in_stream(Store& store, const Path& folder) {
  const std::vector<Listed> listed = list_stream(store, folder);
  for (const Listed& one : listed) {
    if (one.summary || one.is_marked_damaged()) continue;
    fail(Kind::damaged, "cannot tell which checkpoint in {} is the newest, so name one: {}", folder.string(),
         one.damage);
  }
  const RunView view = view_run(store, folder, listed);
  if (!view.line.diverged.empty()) {
    fail(Kind::usage, "{} holds histories that have diverged, so it has no newest checkpoint. Name one of these:{}",
         folder.string(), describe_ends(view.line.diverged));
  }
  for (const Listed& one : listed | std::views::reverse) {
    if (one.sound() && !one.summary->stream.empty() && view.relation(one) == Relation::current) return one.path;
  }
  return folder;
}

}  // namespace

RunView view_run(Store& store, const Path& folder, const std::vector<Listed>& listed) {
  const bool is_run = exists(store, folder / kRunRecordName);
  const Path run = is_run ? folder : normal_path(folder).parent_path();
  RunView view{.site = {run, identify_folder(store, run)}};
  // There is no config here, so a stream is a folder that has checkpoints saved under its name.
  for (const Listed& one : listed) {
    if (one.summary && one.summary->stream == one.stream()) view.site.streams.insert(one.stream());
  }
  if (view.site.streams.empty() && !is_run) {
    for (const Listed& one : listed) view.site.streams.insert(one.stream());
  }
  view.record = current_record(read_run_record(store, run), listed, view.site);
  if (view.record) view.line = current_line(*view.record, listed, view.site, Among::all);
  return view;
}

Path resolve_checkpoint(Store& store, const Path& path) {
  const Store::Type type = store.status(path, Store::Links::follow).type;
  if (type == Store::Type::none) {
    Path aside = replaced_path(normal_path(path));
    if (!is_folder(store, aside)) fail_missing(store, path);
    return aside;
  }
  if (type != Store::Type::folder) fail(Kind::usage, "{} is a file. Name the folder that it is in.", path.string());
  // `latest` may move on while the checkpoint is being read.
  const bool is_link = store.status(normal_path(path), Store::Links::keep).type == Store::Type::link;
  if (is_checkpoint(store, path)) return is_link ? store.resolve(path) : path;
  if (exists(store, path / kRunRecordName)) {
    fail(Kind::usage, "{} is a run folder. Name a stream or a checkpoint in it; `cairn ls` shows them.", path.string());
  }
  return newest_in_stream(store, path);
}

bool has_alias_best(Store& store, const Listed& checkpoint) {
  const Path alias = checkpoint.path.parent_path() / "best";
  try {
    return store.status(alias, Store::Links::keep).type == Store::Type::link &&
           store.resolve(alias) == checkpoint.real_path;
  } catch (const Error&) {
    return false;  // a link that goes round in a circle leads to no checkpoint
  }
}

Lineage named_origin(const Resume& resume, const Path& run_folder) {
  const Path origin = normal_path(expand_home(resume.from));
  return {.origin = origin,
          .origin_relative = origin.lexically_relative(normal_path(run_folder)),
          .origin_mode = resume.mode};
}

std::optional<Path> find_origin(Store& store, const Lineage& branch, const Path& run_folder) {
  for (const Path& origin : {Path(branch.origin), normal_path(run_folder / branch.origin_relative)}) {
    if (is_folder(store, origin)) return resolve_checkpoint(store, origin);
  }
  return std::nullopt;
}

}  // namespace cairn
