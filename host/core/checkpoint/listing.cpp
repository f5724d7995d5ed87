#include "checkpoint/listing.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "base/fail.h"
#include "base/text.h"
#include "checkpoint/commit.h"
#include "checkpoint/sealed.h"
#include "checkpoint/verify.h"
#include "state/state_json.h"

namespace cairn {
namespace {

constexpr std::string_view kRunRecordName = "cairn-run.json";
constexpr int kRunRecordFormat = 1;

/// A checkpoint that a crash has left aside for one that never came is still the one that counts.
bool is_hidden(Storage& storage, const Path& folder, const std::string& name) {
  if (name.starts_with(kReplacedPrefix)) return exists(storage, folder / name.substr(kReplacedPrefix.size()));
  return is_hidden_name(name);
}

void add_checkpoints(Storage& storage, const Path& folder, int depth, std::vector<Listed>& listed) {
  for (const std::string& name : storage.list(folder)) {
    const Path path = folder / name;
    // A stream may be a link to another disk, whereas a link to a checkpoint is only another name for it.
    if (is_hidden(storage, folder, name) || !is_folder(storage, path)) continue;
    if (!is_checkpoint(storage, path)) {
      if (depth > 0) add_checkpoints(storage, path, depth - 1, listed);
      continue;
    }
    if (storage.status(path, Storage::Links::keep).type == Storage::Type::link) continue;
    try {
      read_twice_if_damaged([&] { listed.push_back({path, read_summary(storage, path)}); });
    } catch (const Error& error) {
      if (error.kind() != Kind::damaged) throw;
      // A running job may have pruned it just now.
      if (exists(storage, path)) listed.push_back({path, std::nullopt, error.what()});
    }
  }
}

std::vector<Listed> list_below(Storage& storage, const Path& folder, int depth) {
  std::vector<Listed> listed;
  add_checkpoints(storage, folder, depth, listed);
  std::ranges::stable_sort(listed, {}, [](const Listed& one) { return one.summary ? one.summary->sequence : -1; });
  return listed;
}

void add_runs(Storage& storage, const Path& folder, int depth, std::vector<Path>& runs) {
  for (const std::string& name : storage.list(folder)) {
    const Path path = folder / name;
    if (is_hidden_name(name) || !is_folder(storage, path) || is_checkpoint(storage, path)) continue;
    if (exists(storage, path / kRunRecordName)) {
      runs.push_back(path);
    } else if (depth > 0) {
      add_runs(storage, path, depth - 1, runs);
    }
  }
}

/// It is sealed, since a wrong digit in it could make a run disown its checkpoints, or go back to an abandoned branch.
RunRecord decode_run_record(const std::string& text, const Path& path) {
  RunRecord record;
  unseal(text, path, kRunRecordFormat, [&](std::string_view /*members*/) {
    const Json json = parse_json(text);
    record = {.id = json.at("run"),
              .lineage = lineage_from_json(json.at("lineage")),
              .seed_sequence = integer_from_json(json.at("seed_sequence"))};
    for (const Json& branch : json.at("earlier")) record.earlier.push_back(lineage_from_json(branch));
    for (const Json& name : json.at("earlier_damage")) record.earlier_damage.push_back(bytes_from_json(name));
  });
  return record;
}

[[noreturn]] void fail_missing(Storage& storage, const Path& path) {
  const Path parent = normal_path(path).parent_path();
  const auto meant = is_folder(storage, parent) ? near_miss(normal_path(path).filename().string(), storage.list(parent))
                                                : std::nullopt;
  fail(Kind::usage, "there is no checkpoint at {}.{}", path.string(),
       meant ? " Did you mean " + (parent / *meant).string() + "?" : "");
}

}  // namespace

// A run may have a disk to itself, where only root can look in lost+found.
bool is_hidden_name(const std::string& name) { return name.starts_with('.') || name == "lost+found"; }

bool Listed::set_aside() const {
  const std::string name = path.filename();
  return name.find("." + std::string(kDamagedSuffix)) != std::string::npos && (!summary || summary->name != name);
}

std::vector<Listed> list_stream(Storage& storage, const Path& folder) { return list_below(storage, folder, 0); }

std::vector<Listed> list_run(Storage& storage, const Path& folder) { return list_below(storage, folder, 1); }

std::vector<Listed> list_neighbours(Storage& storage, const Path& checkpoint) {
  const Path run = checkpoint.parent_path().parent_path();
  return exists(storage, run / kRunRecordName) ? list_run(storage, run)
                                               : list_stream(storage, checkpoint.parent_path());
}

std::vector<Path> find_runs_below(Storage& storage, const Path& folder) {
  std::vector<Path> runs;
  if (!exists(storage, folder / kRunRecordName)) add_runs(storage, folder, 1, runs);
  return runs;
}

bool in_lineage(const Lineage& lineage, const Summary& checkpoint) {
  const int64_t branch = checkpoint.lineage.branch;
  return branch == lineage.branch || std::ranges::any_of(lineage.forks, [&](const Lineage::Fork& fork) {
           return branch == fork.branch && checkpoint.progress.step <= fork.step;
         });
}

std::optional<RunRecord> read_run_record(Storage& storage, const Path& run_folder, const std::vector<Listed>& listed) {
  const Path path = run_folder / kRunRecordName;
  if (!exists(storage, path)) {
    if (listed.empty() || !listed.back().summary) return std::nullopt;
    RunRecord record{listed.back().summary->run, listed.back().summary->lineage};
    // Exports alone may have been copied here to start from, and where their run began is then beside the point.
    const auto is_complete = [&](const Listed& one) {
      return one.summary && one.summary->complete && record.owns(*one.summary);
    };
    if (std::ranges::none_of(listed, is_complete)) record.lineage = {record.lineage.branch, record.lineage.forks};
    return record;
  }
  try {
    RunRecord record;
    read_twice_if_damaged([&] { record = decode_run_record(read_text(storage, path, 64 * kBlockSize), path); });
    return record;
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    fail(Kind::failed, "{}. Delete it, and the run goes on from its newest checkpoint.", error.what());
  }
}

void write_run_record(Storage& storage, const Path& run_folder, const RunRecord& record) {
  Json earlier = Json::array();
  for (const Lineage& branch : record.earlier) earlier.push_back(lineage_to_json(branch));
  Json earlier_damage = Json::array();
  for (const std::string& name : record.earlier_damage) earlier_damage.push_back(value_to_json(name));
  replace_text(storage, run_folder / kRunRecordName,
               seal(kRunRecordFormat, {{"run", Json(record.id).dump()},
                                       {"lineage", lineage_to_json(record.lineage).dump()},
                                       {"seed_sequence", std::to_string(record.seed_sequence)},
                                       {"earlier", earlier.dump()},
                                       {"earlier_damage", earlier_damage.dump()}}));
}

std::optional<RunRecord> find_run_record(Storage& storage, const Path& folder, const std::vector<Listed>& listed) {
  const bool is_run = exists(storage, folder / kRunRecordName);
  return read_run_record(storage, is_run ? folder : normal_path(folder).parent_path(), listed);
}

Path resolve_checkpoint(Storage& storage, const Path& path) {
  const Storage::Type type = storage.status(path, Storage::Links::follow).type;
  if (type == Storage::Type::none) {
    Path aside = replaced_path(normal_path(path));
    if (!is_folder(storage, aside)) fail_missing(storage, path);
    return aside;
  }
  if (type != Storage::Type::folder) fail(Kind::usage, "{} is a file. Name the folder that it is in.", path.string());
  // `latest` may move on while the checkpoint is being read.
  const bool is_link = storage.status(normal_path(path), Storage::Links::keep).type == Storage::Type::link;
  if (is_checkpoint(storage, path)) return is_link ? storage.resolve(path) : path;
  if (exists(storage, path / kRunRecordName)) {
    fail(Kind::usage, "{} is a run folder. Name a stream or a checkpoint in it; `cairn ls` shows them.", path.string());
  }
  // A model folder from elsewhere may have checkpoints in it too, but they are not what is meant.
  const std::vector<Listed> listed = list_stream(storage, path);
  for (const Listed& one : listed) {
    if (one.summary || one.set_aside()) continue;
    fail(Kind::damaged, "cannot tell which checkpoint in {} is the newest, so name one: {}", path.string(), one.damage);
  }
  const std::optional<RunRecord> record = find_run_record(storage, path, listed);
  for (const Listed& one : listed | std::views::reverse) {
    if (one.sound() && !one.summary->stream.empty() && record->follows(*one.summary)) return one.path;
  }
  return path;
}

}  // namespace cairn
