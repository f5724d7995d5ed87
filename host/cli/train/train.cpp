#include <cstdlib>

#include "../commands.h"
#include "base/fail.h"
#include "job.h"
#include "launch/launcher.h"

namespace cairn::cli {
namespace {

/// The same command without --nproc.
std::vector<std::string> rank_command(const TrainArguments& arguments) {
  std::vector<std::string> command{"train"};
  for (const std::string& assignment : arguments.overrides) command.push_back("--set=" + assignment);
  if (arguments.stop_after) command.push_back("--stop-after=" + std::to_string(*arguments.stop_after));
  command.insert(command.end(), {"--", arguments.config.string()});
  return command;
}

}  // namespace

int train(const TrainArguments& arguments) {
  // A launcher loads the job too, so that bad input is reported once and before any rank starts.
  const auto job = trainer::Job::load(arguments.config, arguments.overrides, arguments.stop_after);
  if (!arguments.nproc) return trainer::train(job);

  if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr) {
    fail(Kind::usage, "torchrun has already started the ranks. Leave out --nproc.");
  }
  job.check_world_size(*arguments.nproc);
  return trainer::launch(rank_command(arguments), *arguments.nproc, job.config.checkpoints.timeout);
}

}  // namespace cairn::cli
