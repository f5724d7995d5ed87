#include "engine/passed_over.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/text.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "group/all_ranks.h"
#include "policy/local_line.h"

namespace cairn {
namespace {

constexpr const char* kHowToStartOver =
    "or start over in another run.dir. To start over in this one, set resume.from = \"none\" and run.overwrite = true "
    "for one start.";
constexpr const char* kHowToGiveUpJob = "end this job with SIGKILL before its first save, since a stop would save too";

}  // namespace

void account_for_passed_over(const HostsRepository& hosts, const RunRecord& record, const Source& source,
                             WarnOnce& warn_once) {
  constexpr size_t kMostNamed = 8;
  const bool resumes = source.type == Source::Type::newest;
  std::vector<std::string> lost;
  int64_t furthest_lost = 0;
  for (const Spread& one : hosts.holdings() | std::views::reverse) {
    const std::string path = one.listed.path;
    const auto warn = [&](const std::string& why) {
      warn_once(path + one.commit, fmt::format("cannot resume from {}: {}", path, why));
    };
    if (!one.manifest) {
      // Another host's manifest will do.
      if (std::ranges::count(hosts.holdings(), one.listed.path, [](const Spread& any) { return any.listed.path; }) > 1)
        continue;
      warn(one.listed.damage);
      lost.push_back(one.listed.short_name());
      continue;
    }
    const Summary& summary = *one.listed.summary;
    if (!is_on_current_branch(summary, record) ||
        (resumes && summary.sequence <= source.checkpoint.summary->sequence)) {
      continue;
    }
    if (!hosts.is_this_folders(one)) {
      warn(fmt::format("it was saved for the run folder {}. Delete it from each host once that no longer needs it.",
                       summary.folder.path));
    } else if (!one.is_whole()) {
      const std::vector<std::string> missing = one.missing_files();
      warn(fmt::format("{} missing, with no sound copy on any host of this job: {}",
                       missing.size() == 1 ? "1 file is" : count_of(missing.size(), "file") + " are",
                       join_some(missing, kMostNamed)));
      if (summary.lineage.id != record.lineage.id) continue;
      lost.push_back(one.listed.short_name());
      furthest_lost = std::max(furthest_lost, summary.progress.step);
    } else if (resumes) {
      warn("the run has gone on without it");
    }
  }
  if (resumes ? furthest_lost > source.checkpoint.summary->progress.step
              : hosts.holdings().empty() && !record.local_dirs.empty()) {
    warn_once("away", fmt::format("hosts of an earlier job may have newer work. If they are only away, {}. Then start "
                                  "it again with them.",
                                  kHowToGiveUpJob));
  }
  if (resumes || lost.empty()) return;
  fail(Kind::damaged,
       "this job's hosts have only a part of {}, and the run has no durable checkpoint to fall back to. Cairn will not "
       "start over by itself. Start the job on hosts that have the rest, {}",
       join_some(lost), kHowToStartOver);
}

void account_for_earlier_run(Repository& repository, const Config& config) {
  std::optional<RunRecord> earlier;
  // Starting over is a way out of a damaged record.
  if (failure_of([&] { earlier = repository.read_record(); }) || !earlier || earlier->local_dirs.empty()) return;
  std::set<std::string> folders;
  for (const auto& [stream, dir] : earlier->local_dirs) folders.insert(Path(dir) / earlier->id);
  const std::string where = join({folders.begin(), folders.end()});
  if (!config.overwrite) {
    fail(Kind::usage,
         "{} is \"none\", but {} holds an earlier run, which may have checkpoints on its hosts in {}. Choose another "
         "run.dir, resume with \"auto\", or set run.overwrite = true to start over.",
         key_title(config, "resume.from"), repository.site().path.string(), where);
  }
  log::warning("this run will not delete what the earlier one has left on its hosts, in {}", where);
}

void account_for_folders_left(const StartFacts& facts, const RunRecord& record, const Source& source,
                              WarnOnce& warn_once) {
  // A copy of the run folder has the original's record, and none of its local checkpoints.
  if (!record.folder.is_or_has_path_of(facts.site.folder)) return;
  const Config& config = facts.config;
  const bool resumes = source.type == Source::Type::newest;
  for (const auto& [id, dir] : record.local_dirs) {
    const auto stream = std::ranges::find(config.streams, id, &Stream::id);
    const bool is_still_local = stream != config.streams.end() && is_local(*stream);
    const bool has_found_it = resumes && source.checkpoint.stream() == id;
    if (is_still_local && (has_found_it || local_folder_of(*stream, config, "{host}") == dir)) continue;
    const std::string left = fmt::format(
        "the last job had [checkpoint.{}] with local.dir = \"{}\", and may have saved work there that this one cannot "
        "see",
        id, dir);
    if (!resumes && source.type != Source::Type::origin_in_run) {
      fail(Kind::usage,
           "{}. The run has no other checkpoint, and Cairn will not start over by itself. Put that stream back, {}",
           left, kHowToStartOver);
    }
    warn_once(id, fmt::format("{}. To go on from that, {}. Then put that stream back.", left, kHowToGiveUpJob));
  }
}

}  // namespace cairn
