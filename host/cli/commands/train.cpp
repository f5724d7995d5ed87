#define BOOST_DLL_USE_STD_FS

#include <boost/dll/shared_library.hpp>
#include <cstdlib>

#include "base/fail.h"
#include "base/log.h"
#include "commands.h"
#include "dry_run_report.h"
#include "entry_points.h"
#include "launch/launcher.h"
#include "terminal/meter.h"

namespace cairn::cli {
namespace {

constexpr const char* kTrainerLibrary = "libcairn-trainer.so";

/// Loads the part of the trainer that needs LibTorch. It lies beside the core, on the program's own search path.
const trainer::EntryPoints& load_trainer() {
  namespace mode = boost::dll::load_mode;
  try {
    // Never unloaded, since LibTorch's threads live until the process ends.
    static const auto* const library =
        new boost::dll::shared_library(kTrainerLibrary, mode::search_system_folders | mode::rtld_global);
    return library->get<const trainer::EntryPoints>("cairn_trainer_entry_points");
  } catch (const std::exception& error) {
    fail(Kind::failed, "cannot load {}, or the LibTorch that it needs. docs/installing.md says how to supply that. {}",
         kTrainerLibrary, error.what());
  }
}

/// The same command without --nproc.
std::vector<std::string> rank_command(const TrainArguments& arguments) {
  std::vector<std::string> command{"train"};
  for (const std::string& assignment : arguments.overrides) command.push_back("--set=" + assignment);
  if (arguments.stop_after) command.push_back("--stop-after=" + std::to_string(*arguments.stop_after));
  command.insert(command.end(), {"--", arguments.config.string()});
  return command;
}

trainer::Job load_job(const TrainArguments& arguments) {
  std::optional<Meter> meter;
  if (!trainer::is_launched()) meter.emplace("reading the data");
  return trainer::Job::load(arguments.config, arguments.overrides, arguments.stop_after);
}

}  // namespace

int train(const TrainArguments& arguments) {
  if constexpr (!kBuiltWithTorch) {
    fail(Kind::failed,
         "this cairn was built without LibTorch, so it cannot train. Every other command works. In Python, train in "
         "your own loop with cairn.Checkpointer, as docs/python.md shows. For the built-in trainer, run `make install` "
         "in a clone of Cairn, or build it with -DCAIRN_WITH_TORCH=ON.");
  }
  // A launcher loads the job too, so that bad input is reported once and before any rank starts.
  const trainer::Job job = load_job(arguments);
  const int world_size = arguments.nproc.value_or(1);
  job.check_world_size(world_size);
  if (arguments.dry_run) {
    log::info("this is a dry run: whatever the log says is done, nothing changes on disk");
    print_forecast(job, load_trainer().dry_run(job, world_size));
    return 0;
  }
  if (!arguments.nproc) return load_trainer().train(job);

  if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr) {
    fail(Kind::usage, "torchrun has already started the ranks. Leave out --nproc.");
  }
  if (!is_regular_file(arguments.config)) {
    fail(Kind::usage, "each rank reads the config for itself, but {} is a pipe. Write it to a file, and name that.",
         arguments.config.string());
  }
  return trainer::launch(rank_command(arguments), world_size, job.config.checkpoints.timeout);
}

}  // namespace cairn::cli
