#pragma once

#include <functional>
#include <random>

#include "operator/mirror.h"
#include "operator/model.h"
#include "support/files.h"

namespace cairn::test {

/// What Operator::counts() calls the files that its jobs have shared between checkpoints.
inline constexpr std::string_view kFilesShared = "files shared";

/// Someone who trains, and does to run folders what people do. After each job, the model judges the outcome.
class Operator {
 public:
  enum class Place : uint8_t { folder, bucket };

  explicit Operator(unsigned seed, Place place = Place::folder);
  ~Operator();

  /// Takes one action, drawn at random. Throws if Cairn has broken a promise.
  void act();

  /// What has been done so far, an action to a line.
  const std::string& diary() const { return diary_; }
  /// How often each action has been taken, and each remedy followed.
  const std::map<std::string, int>& counts() const { return counts_; }

  /// Called with the run folder after each job, before the model sees it.
  std::function<void(const Path&)> after_job = [](const Path&) {};

 private:
  struct Run {
    Path path;
    int home = 0;
    std::vector<Path> backups;
  };
  struct Stint {
    int64_t steps = 0;
    bool finishes = false;
    int64_t calls_to_live = INT64_MAX;  ///< how many calls to the storage it makes before it is killed
    Resume resume;
  };

  void train(const Run& run, const Stint& stint);
  void run_job(const Run& run, const Stint& stint);
  void follow_advice(const Run& run, Stint stint, const std::string& message);
  void roll_back(const Run& run);
  Path copy(const Run& run, const std::string& flags);
  void merge(const Path& from, const Run& into);
  void protect_checkpoint(const Run& run);
  void move_stream_away(const Run& run);
  void delete_checkpoint(const Run& run);
  void drop_in_file(const Run& run);
  void change_config();

  int64_t draw(int64_t least, int64_t most) { return least + static_cast<int64_t>(random_() % (most - least + 1)); }
  template <typename Item>
  Item& pick(std::vector<Item>& items) {
    return items[random_() % items.size()];
  }
  Run& pick_run();
  std::optional<Path> pick_checkpoint(const Run& run, bool complete);
  Path new_name(const std::string& kind) { return root_ / (kind + std::to_string(++names_)); }
  void note(const std::string& action, const std::string& details);

  TemporaryFolder root_;
  std::optional<Mirror> mirror_;  ///< if the jobs run in a bucket
  std::mt19937 random_;
  Model model_;
  std::vector<Stream> streams_;
  int names_ = 0;
  std::vector<Run> runs_;
  std::string diary_;
  std::map<std::string, int> counts_;
};

}  // namespace cairn::test
