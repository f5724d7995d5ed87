#include "repository/folder/stream_owner.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/log.h"
#include "base/shell_word.h"
#include "manifest/run_record.h"
#include "repository/listing.h"
#include "store/links.h"

namespace cairn {
namespace {

/// The run folder that `target` lies in, the one that last saved there, and the one that this is a copy of.
std::vector<Path> possible_owners(const Path& target, const std::vector<Listed>& listed, const FolderId& original) {
  std::vector<Path> owners{target.parent_path()};
  for (const Listed& one : listed | std::views::reverse) {
    if (!one.summary || one.summary->stream.empty()) continue;
    owners.emplace_back(one.summary->folder.path);
    break;
  }
  owners.emplace_back(original.path);
  return owners;
}

/// Replaces the link with a copy of what it leads to. Where the owner has taken over a stream that this run had, that
/// leaves out what the owner has saved, or this run would go on from the other's weights.
std::string command_to_part(const Path& link, const Path& target, const std::vector<Listed>& listed,
                            const FolderId& owner, const FolderId& original) {
  const std::string name = shell_word(link.string());
  std::vector<std::string> ours;
  for (const Listed& one : listed) {
    if (owner.is(original) || !one.summary || !one.summary->folder.is(owner)) ours.push_back(shell_word(one.path));
  }
  if (ours.size() == listed.size()) return fmt::format("rm {0} && cp -a {1} {0}", name, shell_word(target));
  return ours.empty() ? "rm " + name : fmt::format("rm {0} && mkdir {0} && cp -a {1} {0}", name, join(ours, " "));
}

bool leads_to(FileSystem& disk, const Path& run_folder, const Path& target) {
  try {
    return exists(disk, run_folder / kRunRecordName) &&
           std::ranges::any_of(disk.list(run_folder),
                               [&](const std::string& name) { return disk.resolve(run_folder / name) == target; });
  } catch (const Error& error) {
    // Its checkpoints are safe all the same, since a run prunes only its own from a folder that lies elsewhere.
    log::debug("{}", error.what());
    return false;
  }
}

}  // namespace

bool lies_elsewhere(FileSystem& disk, const FolderId& run, const Path& stream) {
  return disk.status(stream, Store::Links::keep).type == Store::Type::link &&
         !lies_within(disk.resolve(stream), run.path);
}

void refuse_anothers_stream(FileSystem& disk, const FolderId& run, const Path& stream) {
  const Path target = disk.resolve(stream);
  const std::vector<Listed> listed = list_stream(disk, target);
  const FolderId original = read_run_record(disk, run.path).value_or(RunRecord()).folder;
  for (const Path& path : possible_owners(target, listed, original)) {
    if (path.empty() || !leads_to(disk, path, target)) continue;
    const FolderId owner = identify_folder(disk, path);
    if (owner.is(run)) continue;
    fail(Kind::usage,
         "{} is a link to {}, where the run in {} saves. Give this run a stream of its own:\n  {}\n"
         "Or, if that run is not to go on, delete {}.",
         stream.string(), target.string(), path.string(), command_to_part(stream, target, listed, owner, original),
         (path / kRunRecordName).string());
  }
}

}  // namespace cairn
