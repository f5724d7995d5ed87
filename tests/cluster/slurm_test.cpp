// The logic of configs/slurm.sbatch, with real ranks and stand-ins for srun and scontrol.
#include <csignal>
#include <fstream>

#include "end_to_end/fixture.h"
#include "end_to_end/job.h"

namespace cairn::test {
namespace {

class SlurmScriptTest : public TrainingTest {
 protected:
  Process submit(const Command& arguments) const {
    return sbatch(Command{"run.toml", "--set", "run.dir=a run"} + arguments);
  }

  Process sbatch(const Command& arguments) const {
    const StoreListener store;
    const std::string path = CAIRN_SOURCE_DIR "/tests/cluster/stand_ins:" CAIRN_BUILD_DIR "/bin:";
    const Command job{"PATH=" + path + std::getenv("PATH"), "SLURM_JOB_ID=42", "SLURM_JOB_NODELIST=here",
                      "SLURM_NTASKS=2"};
    const Command script{CAIRN_SOURCE_DIR "/configs/slurm.sbatch"};
    return Process(Command{"env"} + store.variables() + job + script + arguments, folder_.path());
  }

  void signal_tasks(Process& job, int signal) const {
    job.await_log("srun: started");
    job.await_log("step 1/");
    std::ifstream tasks(folder_ / "tasks");
    for (pid_t task = 0; tasks >> task;) kill(task, signal);
  }

  const Command endless_{"--set", "train.steps=1000000", "--set", "checkpoint.state.every={}"};
};

TEST_F(SlurmScriptTest, RequeuesAfterAWarningAndGoesOnFromThatStep) {
  Process job = submit(endless_);
  signal_tasks(job, SIGUSR1);
  ASSERT_THAT(job.wait(), testing::AllOf(ExitsWith(75), Logs("with 2 ranks"), Logs("scontrol requeue 42")));
  const size_t step = column("a run", "step").size();
  EXPECT_THAT(submit(endless_ + Command{"--stop-after", std::to_string(step + 1)}).wait(),
              testing::AllOf(Succeeds(), Logs("at step " + std::to_string(step)), testing::Not(Logs("requeue"))));
}

TEST_F(SlurmScriptTest, SavesButDoesNotRequeueAJobThatIsCancelled) {
  Process job = submit(endless_);
  job.await_log("srun: started");
  kill(job.pid(), SIGTERM);
  signal_tasks(job, SIGTERM);
  EXPECT_THAT(job.wait(), testing::AllOf(ExitsWith(75), Logs("saved "), testing::Not(Logs("requeue"))));
}

TEST_F(SlurmScriptTest, RunsTheExampleOfLocalDisksIfItIsGivenNoConfig) {
  std::filesystem::copy(CAIRN_SOURCE_DIR "/configs", folder_ / "configs");
  const std::filesystem::path example = folder_ / "configs/local_disks.toml";
  std::string config = read_file(example);
  const auto change = [&](const std::string& from, const char* to) {
    config.replace(config.find(from), from.size(), to);
  };
  change("/var/tmp/cairn-{user}", "scratch");
  change("steps = 60", "steps = 12");
  write_file(example, config);
  EXPECT_THAT(sbatch({}).wait(),
              testing::AllOf(Succeeds(), Logs("scratch/node0/"), Logs("/fast/step-5 "), testing::Not(Logs("warning"))));
  EXPECT_THAT(checkpoints("runs/local_disks/durable"), testing::ElementsAre("step-12"));
  EXPECT_THAT(names_in(folder_ / "scratch/node1"), testing::IsEmpty());
}

TEST_F(SlurmScriptTest, DoesNotRequeueAFailure) {
  EXPECT_THAT(submit({"--set", "data.path=missing"}).wait(),
              testing::AllOf(ExitsWith(2), testing::Not(Logs("requeue"))));
}

}  // namespace
}  // namespace cairn::test
