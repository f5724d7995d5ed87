#include "repository/resolve.h"

#include <algorithm>
#include <ranges>

#include "base/environment.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/shell_word.h"
#include "base/text.h"
#include "base/url.h"
#include "cairn/model_files.hpp"
#include "manifest/markers.h"
#include "plugin/folder_tables.h"
#include "repository/bucket/claim.h"
#include "repository/layout.h"
#include "repository/parts.h"
#include "store/source_path.h"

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
  refuse_local_stream_in_run_folder(store, path);
  std::vector<std::string> names = is_folder(store, parent) ? store.list(parent) : std::vector<std::string>();
  const std::string name = normal_path(path).filename();
  std::optional<std::string> meant;
  // Advice to try a dangling link would lead nowhere.
  const auto can_be_named = [&](const std::string& other) {
    const Store::Type type = store.status(parent / other, Store::Links::follow).type;
    return type == Store::Type::folder || (type == Store::Type::file && may_hold_tensors(other));
  };
  while ((meant = near_miss(name, names)) && !can_be_named(*meant)) std::erase(names, *meant);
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
  // A host cannot tell which history is the current one, but a later job's sequence numbers are the higher ones.
  if (!listed.empty() && find_host_site(store, folder, 1)) {
    const auto newest_first = listed | std::views::reverse;
    const auto newest = std::ranges::find_if(newest_first, &Listed::sound);
    return newest != newest_first.end() ? newest->path : folder;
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

/// Whether the file is that checkpoint's own. Without a sound manifest, any may be.
bool belongs_to(Store& store, const Path& checkpoint, const Path& file) {
  const std::string name = file.lexically_relative(checkpoint);
  try {
    return is_host_file(name) ||
           std::ranges::count(read_manifest(store, checkpoint).files, name, &FileRecord::name) > 0;
  } catch (const Error& error) {
    if (error.kind() == Kind::io) throw;
    return true;
  }
}

void refuse_file_of_checkpoint(Store& store, const SourcePath& source) {
  // A plugin's files lie near the top, and each level costs requests in a bucket.
  constexpr int kLevels = 3;
  const Path file = resolve_links(store, source).without_part();
  Path folder = file.parent_path();
  for (int level = 0; level < kLevels; ++level) {
    bool is_committed = false;
    bool is_draft = false;
    try {
      is_committed = is_checkpoint(store, folder);
      is_draft = !is_committed && is_unfinished(store, folder);
    } catch (const Error&) {
      if (level == 0) throw;
      return;  // a user may be allowed to read only the file's own folder
    }
    if (is_draft || (is_committed && belongs_to(store, folder, file))) {
      fail(Kind::usage,
           "{} is a file of the checkpoint {}. Name that folder, so that what is read is verified. To read the file "
           "with no checks, copy it elsewhere.",
           source.without_part().string(), folder.string());
    }
    if (is_url(folder) && parse_url(folder).value().key.empty()) return;
    folder = folder.parent_path();
  }
}

/// A file, or a path with #PART.
Path resolve_choice(Store& store, const Path& path, const SourcePath& source) {
  if (source.file.empty() || read_alias(store, source.without_part())) {
    const Path folder = resolve_checkpoint_or_part(store, source.without_part());
    if (source.part.empty()) return folder;
    refuse_piece_of_checkpoint(store, {folder, "", source.part});
  } else {
    refuse_piece_of_checkpoint(store, source);
  }
  return path;
}

}  // namespace

void refuse_piece_of_checkpoint(Store& store, const SourcePath& source) {
  if (!source.file.empty()) return refuse_file_of_checkpoint(store, source);
  if (source.part.empty() || !is_checkpoint(store, source.folder)) return;
  fail(Kind::usage,
       "{} is a Cairn checkpoint, and #PART chooses only in other programs' files and folders. Leave out {}. Of "
       "several models, `load_weights` takes the one that you name.",
       source.folder.string(), shell_word("#" + source.part));
}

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

void refuse_local_stream_in_run_folder(Store& store, const Path& path) {
  for (const Path& stream : {normal_path(path), normal_path(path).parent_path()}) {
    std::optional<RunRecord> record;
    try {
      record = read_run_record(store, stream.parent_path());
    } catch (const Error& error) {
      log::debug("{}", error.what());  // the caller has another error to report
    }
    if (!record) continue;
    const std::map<std::string, Path> local = local_streams_here(*record);
    const auto here = local.find(stream.filename());
    if (here == local.end()) continue;
    fail(Kind::usage,
         "{} is not there, since the stream {} saves to its hosts' own disks. This host's part {} in {}. `cairn ls {}` "
         "shows what there is.",
         path.string(), here->first, exists(store, here->second) ? "is" : "would be", here->second.string(),
         shell_word(stream.parent_path().string()));
  }
}

Path resolve_checkpoint(Store& store, const Path& path) {
  Path checkpoint = resolve_checkpoint_or_part(store, path);
  refuse_part(store, checkpoint);
  return checkpoint;
}

Path resolve_checkpoint_or_part(Store& store, const Path& path) {
  if (const std::optional<Path> target = read_alias(store, path)) return require_target(store, path, *target);
  const Store::Type type = store.status(path, Store::Links::follow).type;
  if (type == Store::Type::none) {
    Path aside = replaced_path(normal_path(path));
    if (is_folder(store, aside)) return aside;
    if (const std::optional<Path> again = saved_again_as(store, path)) return *again;
    if (const std::optional<SourcePath> source = find_source(store, path)) return resolve_choice(store, path, *source);
    fail_missing(store, path);
  }
  if (type == Store::Type::file) return resolve_choice(store, path, split_source(store, path));
  if (type != Store::Type::folder) {
    fail(Kind::usage, "{} is a pipe or a device. Save it as a file, and name that.", path.string());
  }
  // `latest` may move on while the checkpoint is being read.
  const bool is_link = !is_url(path) && store.status(normal_path(path), Store::Links::keep).type == Store::Type::link;
  if (is_checkpoint(store, path)) {
    warn_if_set_aside_for_another(store, path);
    return is_link ? store.resolve(path) : path;
  }
  if (is_unfinished(store, path)) return in_place_of_unfinished(store, path);
  if (const bool is_run = exists(store, path / kRunRecordName); is_run || is_host_folder(store, path)) {
    fail(Kind::usage, "{} is {}. Name a stream or a checkpoint in it; `cairn ls` shows them.", path.string(),
         is_run ? "a run folder" : "one host's folder of a run");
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
    if (find_source(store, origin)) return resolve_checkpoint(store, origin);
  }
  return std::nullopt;
}

}  // namespace cairn
