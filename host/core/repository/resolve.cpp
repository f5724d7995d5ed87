#include "repository/resolve.h"

#include <algorithm>
#include <ranges>

#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "manifest/markers.h"
#include "repository/bucket/claim.h"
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

Path require_target(Store& store, const Path& alias, const Path& target) {
  if (is_checkpoint(store, target)) return target;
  fail(Kind::usage, "{} stands for {}, which is gone. For the newest checkpoint that is left, name {} instead.",
       alias.string(), target.filename().string(), normal_path(alias).parent_path().string());
}

/// A save in a bucket whose name was taken has got a number after it. Gives the newest such that is not set aside.
std::optional<Path> saved_again_as(Store& store, const Path& path) {
  const Path folder = normal_path(path).parent_path();
  const std::string name = normal_path(path).filename();
  if (!is_folder(store, folder)) return std::nullopt;
  std::optional<Listed> newest;
  for (const std::string& other : store.list(folder)) {
    Listed one{folder / other};
    if (other == name || !is_name_or_numbered(other, name) || !is_checkpoint(store, one.path)) continue;
    read_listed(store, one);
    if (one.in_place() && (!newest || is_older(*newest, one))) newest = one;
  }
  return newest ? std::optional(newest->path) : std::nullopt;
}

/// In a folder, the name would by now mean the other one.
void warn_if_set_aside_for_another(Store& store, const Path& checkpoint) {
  const std::string mark = read_mark(store, checkpoint);
  const std::optional<Path> again = mark.empty() ? std::nullopt : saved_again_as(store, checkpoint);
  if (!again) return;
  log::warning("{} is marked '{}', and is taken since you name it. The one that was saved in its place is {}",
               checkpoint.string(), mark, again->string());
}

/// Its files must not be taken for a model folder from elsewhere, which would be read with no checksums.
Path in_place_of_unfinished(Store& store, const Path& path) {
  if (const std::optional<Claim> claim = read_claim(store, path); claim && !claim->staged.empty()) {
    Path staged = normal_path(path).parent_path() / claim->staged;
    if (is_checkpoint(store, staged)) return staged;
  }
  if (const std::optional<Path> again = saved_again_as(store, path)) return *again;
  fail(Kind::usage,
       "{} is no checkpoint: its save has not finished, or it is being removed. `cairn ls {}` shows the others.",
       path.string(), normal_path(path).parent_path().string());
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
  if (const std::optional<Path> target = read_alias(store, path)) return require_target(store, path, *target);
  const Store::Type type = store.status(path, Store::Links::follow).type;
  if (type == Store::Type::none) {
    Path aside = replaced_path(normal_path(path));
    if (is_folder(store, aside)) return aside;
    if (const std::optional<Path> again = saved_again_as(store, path)) return *again;
    fail_missing(store, path);
  }
  if (type != Store::Type::folder) fail(Kind::usage, "{} is a file. Name the folder that it is in.", path.string());
  // `latest` may move on while the checkpoint is being read.
  const bool is_link = !is_url(path) && store.status(normal_path(path), Store::Links::keep).type == Store::Type::link;
  if (is_checkpoint(store, path)) {
    warn_if_set_aside_for_another(store, path);
    return is_link ? store.resolve(path) : path;
  }
  if (is_unfinished(store, path)) return in_place_of_unfinished(store, path);
  if (exists(store, path / kRunRecordName)) {
    fail(Kind::usage, "{} is a run folder. Name a stream or a checkpoint in it; `cairn ls` shows them.", path.string());
  }
  Path newest = newest_in_stream(store, path);
  // A user's files stay behind when a checkpoint in a bucket is replaced.
  return newest == path && is_url(path) ? saved_again_as(store, path).value_or(path) : newest;
}

Path best_in_stream(Store& store, const Path& stream) {
  const Path alias = stream / "best";
  try {
    if (store.status(alias, Store::Links::keep).type == Store::Type::link) return store.resolve(alias);
    const std::optional<Path> target = read_alias(store, alias);
    return target ? store.resolve(*target) : Path();
  } catch (const Error&) {
    return {};  // a link that goes round in a circle leads to no checkpoint
  }
}

Lineage named_origin(const Resume& resume, const Path& run_folder) {
  const Path origin = normal_path(expand_home(resume.from));
  return {.origin = origin,
          .origin_relative = origin.lexically_relative(normal_path(run_folder)),
          .origin_mode = resume.mode};
}

std::optional<Path> find_origin(Store& store, const Lineage& branch, const Path& run_folder) {
  std::vector<Path> places{branch.origin};
  if (!follow_relative(run_folder, branch.origin_relative).empty()) {
    places.push_back(normal_path(run_folder / branch.origin_relative));
  }
  for (const Path& origin : places) {
    if (is_folder(store, origin) || read_alias(store, origin)) return resolve_checkpoint(store, origin);
  }
  return std::nullopt;
}

}  // namespace cairn
