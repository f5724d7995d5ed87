#include "operator/operator.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/fail.h"
#include "conformance/faulty_file_system.h"
#include "core/plain_job.h"

namespace cairn::test {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kKilled = "killed";

/// Shares files of any size, and so the critic's, which never change.
class EagerlySharingDisk final : public FaultyFileSystem {
 public:
  using FaultyFileSystem::FaultyFileSystem;
  uint64_t sharing_threshold() const override { return 0; }
};

/// The rest of the line that `start` is in, or nothing.
std::string line_from(const std::string& message, const std::string& start) {
  const size_t at = message.find(start);
  return at == std::string::npos ? "" : message.substr(at, message.find('\n', at) - at);
}

float stamp_of(State state) { return static_cast<float>((int64_t{state.job} * 10000) + state.step); }

/// As rsync does, it puts new files in place of old ones, or with `clobber` off only adds. It follows a stream's link.
void copy_over(const Path& from, const Path& to, bool clobber) {
  const bool is_there = exists(fs::symlink_status(to));
  // Mixing the files of two saves would be damage that the operator has done.
  if (is_there && (is_unfinished_save(from) || is_unfinished_save(to))) return;
  if (is_symlink(from) || !is_directory(from)) {
    if (is_there && (!clobber || is_directory(fs::symlink_status(to)) || (is_symlink(to) && to.filename() != "latest")))
      return;
    fs::remove(to);
    return fs::copy(from, to, fs::copy_options::copy_symlinks);
  }
  if (to.filename() == "latest" && is_symlink(to)) fs::remove(to);
  fs::create_directory(to);
  if ((fs::status(to).permissions() & fs::perms::owner_write) == fs::perms::none) return;
  for (const std::string& name : names_in(from)) copy_over(from / name, to / name, clobber);
}

}  // namespace

Operator::Operator(unsigned seed, Place place) : random_(seed), runs_{{new_name("run")}} {
  if (place == Place::bucket) mirror_.emplace(root_.path());
  change_config();
}

Operator::~Operator() { std::ignore = succeeds("chmod -R u+w " + root_.path().string()); }

void Operator::note(const std::string& action, const std::string& details) {
  diary_ += action + " " + details + "\n";
  ++counts_[action];
}

void Operator::act() {
  Run& run = pick_run();
  const int64_t action = exists(run.path) ? draw(0, 24) : 0;
  if (action < 6) {
    note("train", run.path.filename());
    train(run, {.steps = draw(1, 7), .finishes = action % 2 == 0});
  } else if (action < 9) {
    note("kill", run.path.filename());
    train(run, {.steps = 7, .calls_to_live = draw(0, mirror_ ? 250 : 600)});
  } else if (action < 11) {
    roll_back(run);
  } else if (action < 14) {
    const Path path = copy(run, std::array{"-a", "-aL", "-al"}[action - 11]);
    runs_.push_back({path, names_, run.backups});
  } else if (action == 14) {
    const Path path = new_name("run");
    note("move", fmt::format("{} to {}", run.path.filename().string(), path.filename().string()));
    const Path vacated = std::exchange(run.path, path);
    fs::rename(vacated, path);
    if (draw(0, 1) == 0) return;
    fs::rename(copy(run, "-a"), vacated);
    note("move", "that to " + vacated.filename().string());
    runs_.push_back({vacated, names_, run.backups});
  } else if (action == 15 || (action < 18 && run.backups.empty())) {
    run.backups.push_back(copy(run, "-aL"));
  } else if (action < 18) {
    note("restore", "a backup");
    merge(pick(run.backups), run);
  } else if (action < 20) {
    if (const Run& other = pick_run(); &other != &run) merge(other.path, run);
  } else if (action == 20) {
    protect_checkpoint(run);
  } else if (action == 21) {
    drop_in_file(run);
  } else if (action == 22) {
    change_config();
  } else if (action == 23) {
    delete_checkpoint(run);
  } else {
    move_stream_away(run);
  }
}

void Operator::train(const Run& run, const Stint& stint) {
  try {
    run_job(run, stint);
  } catch (const Error& error) {
    if (error.kind() != Kind::usage && error.kind() != Kind::damaged) throw;
    follow_advice(run, stint, mirror_ ? mirror_->localized(error.what()) : error.what());
  }
}

void Operator::run_job(const Run& run, const Stint& stint) {
  const Config config{.dir = run.path, .resume = stint.resume, .streams = streams_};
  const bool is_named = stint.resume.from != "auto";
  const Scan before = scan(run.path);
  std::atomic<int64_t> calls_left = INT64_MAX;
  std::atomic<int> shares = 0;
  const auto count_call = [&](std::string_view operation, const Path& path) {
    // A lease is renewed by the clock, which must not move the kill.
    const int64_t left = path.filename() == ".cairn-lease" ? calls_left.load() : --calls_left;
    if (left < 0) fail(Kind::io, "{}", kKilled);
    if ((operation == "share" || operation == "copy") && path.extension() == ".safetensors") ++shares;
  };
  EagerlySharingDisk storage(count_call);
  EngineServices services{storage};
  Config jobs_config = config;
  std::optional<WatchedBucket> bucket;
  if (mirror_) {
    mirror_->upload(run.path);
    bucket.emplace(mirror_->bucket(), count_call);
    bucket->shares_above = 0;
    services.open_repository = [&](Store& /*store*/, const RunAddress& it) { return open_repository(*bucket, it); };
    jobs_config.dir = mirror_->url_of(run.path);
    jobs_config.plugin_dirs = {kStoragePlugins};
    if (is_named) jobs_config.resume.from = mirror_->url_of(stint.resume.from);
  }
  {
    PlainJob job(jobs_config, services);
    job.state.add({.model = "critic", .name = "w", .shape = {3}});
    Path loaded = job.engine.resume().checkpoint;
    if (mirror_) loaded = mirror_->localized(loaded);
    const State start = loaded.empty() ? State() : model_.state_of({.manifest = read_file(loaded / "cairn.json")});
    diary_ += fmt::format("  starts from job {} at step {}\n", start.job, start.step);
    if (job.weight() != stamp_of(model_.last_update(start))) fail(Kind::failed, "it has loaded other weights");
    if (!is_named && !model_.outlook(before).starts.contains(start)) fail(Kind::failed, "it may not start there");

    const int number = model_.begin_job(before, run.home, start, is_named, job.engine.resumable());
    calls_left = stint.calls_to_live;
    try {
      for (int64_t step = start.step + 1; step <= start.step + stint.steps; ++step) {
        const float stamp = stamp_of({number, step});
        job.engine.before_update();
        std::memcpy(job.state.tensors[0].bytes.data(), &stamp, sizeof stamp);
        job.engine.end_step({.metrics = {{"job", number}}});
      }
      if (stint.finishes) job.engine.finish();
    } catch (const Error& error) {
      if (calls_left >= 0) throw std::runtime_error(error.what());
    }
    diary_ += fmt::format("  job {} ends at step {}\n", number, job.engine.progress().step);
  }
  counts_[std::string(kFilesShared)] += shares;
  if (mirror_) mirror_->download(run.path);
  after_job(run.path);
  const Scan after = scan(run.path);
  model_.end_job(after, stint.finishes);
  model_.check_kept(before, after, config);
  if (stint.finishes) model_.check_pruned(after, config);
}

void Operator::follow_advice(const Run& run, Stint stint, const std::string& message) {
  const auto shares = [&](const Path& stream) {
    return std::ranges::any_of(runs_, [&](const Run& other) {
      std::error_code not_there;
      return other.path != run.path && equivalent(stream, other.path / stream.filename(), not_there);
    });
  };
  if (const std::string command = line_from(message, "rm /"); !command.empty()) {
    note("advice: copy a stream", command);
    if (std::ranges::none_of(streams_in(run.path), shares)) fail(Kind::failed, "nothing is shared, but: {}", message);
    if (!succeeds(command)) fail(Kind::failed, "the command has failed");
    // The checkpoint to roll back to may have been the other run's.
    if (!fs::exists(stint.resume.from)) stint.resume = {};
    return train(run, stint);
  }
  if (stint.resume.from != "auto" || !model_.outlook(scan(run.path)).may_refuse) {
    fail(Kind::failed, "it has no reason to refuse: {}", message);
  }
  const std::string flag = "--set resume.from=";
  if (const std::string choice = line_from(message, flag); !choice.empty()) {
    stint.resume.from = choice.substr(flag.size());
    std::erase(stint.resume.from, '\'');  // a URL may be quoted
    note("advice: choose a history", stint.resume.from);
    return train(run, stint);
  }
  roll_back(run);
}

/// Mostly one of the first few, so that they are trained apart and merged often.
Operator::Run& Operator::pick_run() {
  const int64_t among = draw(0, 3) == 0 ? std::ssize(runs_) : std::min<int64_t>(std::ssize(runs_), 2);
  return runs_[draw(0, among - 1)];
}

std::optional<Path> Operator::pick_checkpoint(const Run& run, bool complete) {
  std::vector<Path> paths;
  for (const Found& one : scan(run.path).checkpoints) {
    const bool is_hidden = one.path.filename().string().starts_with('.');
    if (!is_hidden && (!complete || model_.is_complete(one))) paths.push_back(one.path);
  }
  return paths.empty() ? std::nullopt : std::optional(pick(paths));
}

void Operator::roll_back(const Run& run) {
  const auto checkpoint = pick_checkpoint(run, true);
  if (!checkpoint) return;
  note("roll back", *checkpoint);
  train(run, {.steps = draw(0, 5), .resume = {.from = *checkpoint, .branch = true}});
}

Path Operator::copy(const Run& run, const std::string& flags) {
  Path path = new_name("run");
  note("cp " + flags, fmt::format("{} {}", run.path.filename().string(), path.filename().string()));
  // It fails for a dangling link, but copies the rest.
  std::ignore = succeeds(fmt::format("cp {} {} {} 2>/dev/null", flags, run.path.string(), path.string()));
  return path;
}

void Operator::merge(const Path& from, const Run& into) {
  const bool clobber = draw(0, 2) > 0;
  note(clobber ? "merge" : "merge, only adding,",
       fmt::format("{} into {}", from.filename().string(), into.path.filename().string()));
  copy_over(from, into.path, clobber);
}

void Operator::protect_checkpoint(const Run& run) {
  const auto checkpoint = pick_checkpoint(run, false);
  if (!checkpoint) return;
  const std::string path = checkpoint->string();
  if (succeeds(mirror_ ? "touch " + path + "/.cairn-mark" : "chmod -R a-w " + path)) note("protect", path);
}

void Operator::move_stream_away(const Run& run) {
  if (mirror_) return;
  std::vector<Path> streams = streams_in(run.path);
  const Path stream = pick(streams);
  if (is_symlink(stream)) return;
  const Path disk = new_name("disk");
  note("link a stream", fmt::format("{} to {}", stream.string(), disk.filename().string()));
  fs::rename(stream, disk);
  fs::create_directory_symlink(disk, stream);
}

/// The newest of those that can be resumed, unless it is the only one.
void Operator::delete_checkpoint(const Run& run) {
  std::vector<Found> complete = scan(run.path).checkpoints;
  std::erase_if(complete, [&](const Found& one) { return !model_.is_complete(one); });
  if (complete.size() < 2) return;
  const Found newest = std::ranges::max(complete, {}, [&](const Found& one) { return model_.state_of(one); });
  if (newest.is_protected) return;
  note("delete", newest.path);
  fs::remove_all(newest.path);
}

void Operator::drop_in_file(const Run& run) {
  const auto checkpoint = pick_checkpoint(run, false);
  if (!checkpoint || (fs::status(*checkpoint).permissions() & fs::perms::owner_write) == fs::perms::none) return;
  const Path stream = checkpoint->parent_path();
  const std::string name = new_name(std::string(kMine)).filename();
  std::vector<Path> places{*checkpoint, *checkpoint / "eval", stream, stream / fmt::format("step-{}", draw(1, 20))};
  const Path place = pick(places);
  note("drop in a file", place / name);
  if (place == stream) return fs::copy(*checkpoint, stream / name, fs::copy_options::recursive);
  if (!exists(place) || place.string().starts_with(checkpoint->string())) write_file(place / name, name);
}

void Operator::change_config() {
  const auto stream = [&](const std::string& id, const std::string& plugin, int64_t steps) {
    return Stream{.id = id,
                  .plugin = plugin,
                  .every = {.steps = steps},
                  .keep = {.last = draw(0, 2)},
                  .mode = SaveMode::sync,
                  .priority = static_cast<int>(draw(0, 1))};
  };
  streams_ = {stream("recovery", "ddp_full", draw(2, 4))};
  if (draw(0, 4) == 0) streams_[0].models = {"default"};
  if (draw(0, 2) == 0) streams_.push_back(stream("archive", "zero_sharded", 5));
  if (draw(0, 2) > 0) {
    streams_.push_back(stream("export", "hf_export", draw(1, 3)));
    streams_.back().models = {"default"};
  }
  std::string details;
  for (const Stream& one : streams_) {
    details += fmt::format("{}{} every {} keep {}; ", one.id, one.models.empty() ? "" : " (in part)", one.every.steps,
                           one.keep.last);
  }
  note("change the config", details);
}

}  // namespace cairn::test
