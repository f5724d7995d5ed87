// What a Checkpointer saves, when, and what it keeps. docs/config.md describes each key.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace cairn {

using Value = std::variant<bool, int64_t, double, std::string>;

/// When a stream saves. Each condition counts by itself, and 0 turns it off.
struct Every {
  int64_t steps = 0;
  int64_t epochs = 0;
  int64_t episodes = 0;
  double seconds = 0;
  double overhead = 0;  ///< as often as fits in this share of training time
};

enum class Prefer : uint8_t { lowest, highest };

/// What a stream keeps: the union of these, or everything if all are 0.
struct Keep {
  int64_t last = 0;
  int64_t best = 0;
  std::string metric{};
  Prefer prefer = Prefer::lowest;
  int64_t every_steps = 0;
};

enum class SaveMode : uint8_t {
  sync,    ///< training waits until the checkpoint is committed
  async,   ///< training waits for one copy in memory
  overlap  ///< that copy is made during the next step, up to before_update()
};

/// What a scheduled save's failure does to the run. One that save(), a stop or finish() needs always throws.
enum class OnError : uint8_t {
  stop,  ///< the next call throws
  go_on  ///< it is logged, and the stream tries again when it is next due: "continue" in a config file
};

/// Has a stream save to the hosts' own disks, and not to the run folder.
struct Local {
  std::string dir{};   ///< empty for a stream that is not local; may use {host}, and what Config::dir may
  int64_t copies = 2;  ///< how many hosts have each file
};

/// One series of checkpoints, in the run folder's subfolder `id`: a `[checkpoint.ID]` table.
struct Stream {
  std::string id{};
  std::string plugin{};
  Every every{};
  Keep keep{};
  std::string name = "step-{step}";
  SaveMode mode = SaveMode::async;
  int priority = 0;                   ///< lower saves first within a step
  std::vector<std::string> models{};  ///< empty means all that is tracked
  std::map<std::string, Value> options{};
  int64_t staging_limit = 0;  ///< bytes of snapshot on each rank; 0 means as many as it writes
  OnError on_error = OnError::stop;
  std::string dir{};  ///< if set, takes the place of Config::dir for this stream
  bool share = true;  ///< a file that has not changed is shared with an earlier checkpoint, and not written again
  /// Promises that a weight which is frozen at two saves in a row has not changed, so that it is copied only once.
  bool frozen_is_constant = false;
  Local local{};
};

enum class LoadMode : uint8_t { train, weights };

struct Resume {
  std::string from = "auto";  ///< "auto", "none", or a checkpoint's path or URL
  LoadMode mode = LoadMode::train;
  bool partial = false;  ///< load the tensors that fit, and leave the others as they are
  bool branch = false;   ///< start from `from` again, even if this run has already done so
  bool divide = true;    ///< replicas divide the reading of any load, and pass it on to each other
};

struct Config {
  std::string dir{};  ///< the run folder or its URL; may use {user}, {experiment} and {trial}
  std::string experiment{};
  std::string trial{};
  int64_t seed = 0;             ///< seeds ranks that a checkpoint has no random state for
  bool overwrite = false;       ///< another run's checkpoints may be replaced
  bool handle_signals = false;  ///< SIGTERM, SIGINT and SIGUSR1 stop the run with a checkpoint
  double timeout = 600;         ///< seconds without progress after which ranks give up on each other
  std::vector<std::filesystem::path> plugin_dirs{};
  Resume resume{};
  std::vector<Stream> streams{};
  /// Checks and loads as usual, on one rank, but only pretends to save and changes nothing on disk. on_saved() tells
  /// of every save but those by the clock, with the size of its tensors. A config file has no key for this.
  bool dry_run = false;
  /// Where load() found each key, for messages alone: "checkpoint.a.plugin" -> "run.toml:12".
  std::map<std::string, std::string> origins{};
  /// Settings of your own that every rank must have alike, by name. The Checkpointer's constructor compares them
  /// along with Cairn's. A config file has no key for this.
  std::map<std::string, Value> must_agree{};

  /// Reads the tables `run`, `plugins`, `resume` and `checkpoint`. Others are the caller's own.
  /// Each override is "KEY=VALUE", as for `cairn train --set`.
  static Config load(const std::filesystem::path& file, const std::vector<std::string>& overrides = {});
};

}  // namespace cairn
