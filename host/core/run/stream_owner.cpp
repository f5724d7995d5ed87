#include "run/stream_owner.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/log.h"
#include "base/shell_word.h"
#include "checkpoint/listing.h"
#include "checkpoint/run_record.h"
#include "storage/links.h"

namespace cairn {
namespace {

/// The run folder that `target` lies in, the one that last saved there, and the one that `run` is a copy of.
std::vector<Path> possible_owners(Storage& storage, const FolderId& run, const Path& target) {
  std::vector<Path> owners{target.parent_path()};
  const std::vector<Listed> listed = list_stream(storage, target);
  for (const Listed& one : listed | std::views::reverse) {
    if (!one.summary || one.summary->stream.empty()) continue;
    owners.emplace_back(one.summary->folder.path);
    break;
  }
  if (const auto record = read_run_record(storage, run.path)) owners.emplace_back(record->folder.path);
  return owners;
}

bool leads_to(Storage& storage, const Path& run_folder, const Path& target) {
  try {
    return exists(storage, run_folder / kRunRecordName) &&
           std::ranges::any_of(storage.list(run_folder),
                               [&](const std::string& name) { return storage.resolve(run_folder / name) == target; });
  } catch (const Error& error) {
    // Its checkpoints are safe all the same, since a run prunes only its own from a folder that lies elsewhere.
    log::debug("{}", error.what());
    return false;
  }
}

}  // namespace

bool lies_elsewhere(Storage& storage, const FolderId& run, const Path& stream) {
  return storage.status(stream, Storage::Links::keep).type == Storage::Type::link &&
         !lies_within(storage.resolve(stream), run.path);
}

void refuse_anothers_stream(Storage& storage, const FolderId& run, const Path& stream) {
  const Path target = storage.resolve(stream);
  for (const Path& owner : possible_owners(storage, run, target)) {
    if (owner.empty() || !leads_to(storage, owner, target) || FolderId::of(storage, owner).is(run)) continue;
    fail(Kind::usage,
         "{} is a link to {}, where the run in {} saves. Give this run a copy of its own:\n  rm {} && cp -a {} {}\n"
         "Or, if that run is not to go on, delete {}.",
         stream.string(), target.string(), owner.string(), shell_word(stream.string()), shell_word(target.string()),
         shell_word(stream.string()), (owner / kRunRecordName).string());
  }
}

}  // namespace cairn
