#include "engine/local_lane.h"

#include <algorithm>
#include <ranges>

#include "base/fail.h"
#include "base/text.h"
#include "base/try_to.h"
#include "config/check_config.h"
#include "config/name_template.h"
#include "store/blocks.h"

namespace cairn {

LocalLane::LocalLane(Group& its_group, const Config& config, std::string host_name, std::function<void()> on_commit)
    : Lane(its_group, config.timeout, Work::local),
      config_(config),
      hosts_(its_group, std::move(host_name)),
      on_commit_(std::move(on_commit)) {
  std::erase_if(config_.streams, std::not_fn(is_local));
  run_briefly_on_all_ranks(group, [&] {
    const std::string& name = hosts_.own_name();
    if (!is_inner_name(name) || name.find('/') != std::string::npos) {
      fail(Kind::usage, "'{}' cannot be a host's name, since no folder can have it. Set CAIRN_HOST to another.", name);
    }
    for (const Stream& stream : config_.streams) {
      if (stream.local.copies <= hosts_.count()) continue;
      fail(Kind::usage,
           "{} is {}, but the job has only {}. Set it to {}, or use more hosts. Ranks are on one host if they have the "
           "same CAIRN_HOST, or else the same hostname.",
           key_title(config_, stream_key(stream, "local.copies")), stream.local.copies,
           count_of(hosts_.count(), "host"), hosts_.count());
    }
  });
  for (const Stream& stream : config_.streams) {
    if (stream.keep.last > 0 || !group.leads()) continue;
    log::warning("{} keeps all its checkpoints, and will fill the hosts' disks. Set {} = 2.", stream.id,
                 stream_key(stream, "keep.last"));
  }
}

void LocalLane::open(Store& disk, Repository& home, const std::string& run_id, double patience) {
  const std::string id = broadcast(group, run_id);
  if (!is_plain_name(id)) fail(Kind::damaged, "the run's id, '{}', cannot be the name of a folder", id);
  // A start that has failed may be tried again.
  committer = nullptr;
  committer_.reset();
  repository_.reset();
  crew_.emplace(group, hosts_, disk, config_, id, patience);
  repository = &repository_.emplace(*crew_, home);
  use_repository([&] {
    repository_->lease();
    committer = &committer_.emplace(config_, *repository_, nullptr);
  });
}

void LocalLane::read(const Listed& checkpoint, const std::function<void(Store&)>& work) {
  use_repository([&] { repository_->open(checkpoint); });
  crew_->serve_during([&] { work(crew_->store()); });
}

bool LocalLane::drop_bad_copies(const Listed& checkpoint) {
  bool has_dropped = false;
  use_repository([&] { has_dropped = repository_->drop_bad_copies(checkpoint); });
  return any_rank(group, has_dropped);
}

void LocalLane::begin(const std::optional<JobState>& job, const Summary* resumed) {
  use_repository([&] {
    repository_->list_only_for(job.value());
    committer_->begin(*job);
    // Newer leftovers stay until this job has saved, in case the hosts that have the rest come back first.
    if (resumed != nullptr) repository_->discard_leftovers(resumed->sequence);
  });
}

void LocalLane::restore_copies() {
  submit([this] {
    const std::optional<Error> failure = failure_of([&] {
      use_repository([&] {
        // A kill may have come between a commit and its pruning, and the disks need have no room for one more.
        try_to("prune", [&] { committer_->prune_all(); });
        const std::vector<Listed> checkpoints = repository_->list();
        for (const Listed& one : checkpoints | std::views::reverse) {
          if (one.in_place()) restore_copies_of(one);
        }
      });
    });
    if (failure && group.leads()) log::warning("could not make the lost copies again: {}", failure->what());
  });
}

void LocalLane::restore_copies_of(const Listed& checkpoint) {
  uint64_t bytes = 0;
  try {
    bytes = repository_->restore_copies(checkpoint);
  } catch (const Error& error) {
    if (error.kind() != Kind::io || !repository_->drop_bad_copies(checkpoint)) throw;
    bytes = repository_->restore_copies(checkpoint);
  }
  if (bytes > 0) log::info("made the lost copies of {} again ({})", checkpoint.path.string(), format_size(bytes));
}

void LocalLane::clean_up() {
  wait_until_idle();
  use_repository([&] {
    try_to("delete the run's files from the hosts' own disks", [&] {
      const std::vector<std::string> left = repository_->clear();
      log::info("the run has finished and its last state is durable, so its local checkpoints are deleted{}",
                left.empty() ? "" : ", except for " + join_some(left));
    });
  });
  sharing.clear();
}

void LocalLane::write_draft(const Stream& stream, const Location& draft, bool may_wait, const WriteFiles& write) {
  may_wait ? crew_->write_and_send(stream.id, draft.path, write) : Lane::write_draft(stream, draft, may_wait, write);
}

void LocalLane::read_draft(const Location& draft, const Manifest& manifest, const std::function<void()>& work) {
  use_repository([&] { repository_->open_draft(draft, manifest); });
  crew_->read_together(work);
}

void LocalLane::use_repository_after_failure(const std::function<void()>& work) {
  // Without the other ranks, nothing can be done here. The next job deletes the draft.
  if (!failure_of([&] { any_rank(group, false); })) use_repository(work);
}

void LocalLane::note_commit(const Summary& committed) {
  // The hosts have just been asked again, if the stream prunes.
  const auto is_it = [&](const Listed& one) { return one.summary && is_same_commit(*one.summary, committed); };
  if (std::ranges::any_of(repository_->list(), is_it)) repository_->discard_leftovers(committed.sequence);
  on_commit_();
}

}  // namespace cairn
