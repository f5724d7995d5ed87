// What a training step asks of its device.
#include <ATen/record_function.h>
#include <gtest/gtest.h>

#include <array>

#include "job.h"
#include "parallel/parallel_model.h"
#include "support/files.h"

namespace cairn::trainer {
namespace {

int numbers_read = 0;

/// How often one step reads a number out of a tensor. On a GPU, each read waits for all the work that is queued.
int reads_in_a_step(const std::vector<std::string>& settings) {
  const test::TemporaryFolder folder;
  test::write_file(folder / "corpus.txt", std::string(100, 'a'));
  test::write_file(folder / "run.toml",
                   "[model]\narchitecture = 'gpt2'\nhidden_size = 8\nheads = 2\n"
                   "[data]\nsequence_length = 4\nbatch_size = 4\npath = '" +
                       (folder / "corpus.txt").string() + "'\n[train]\nsteps = 1\n");
  const Job job = Job::load(folder / "run.toml", settings, {});
  const Collectives alone({}, /*timeout=*/0);
  ParallelModel model(job.config, alone);

  numbers_read = 0;
  const at::CallbackHandle counting = at::addThreadLocalCallback(
      at::RecordFunctionCallback([](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
        if (std::string_view(call.name()) == "aten::item") ++numbers_read;
        return nullptr;
      }));
  model.compute_gradients(job.data.training, std::array<int64_t, 4>{0, 1, 2, 3});
  model.clip_gradients(1);
  at::removeCallback(counting);
  return numbers_read;
}

TEST(Step, ReadsItsLossAndNormOnceHoweverManyMicroBatchesAndLayersItHas) {
  const int fewest = reads_in_a_step({"model.layers=1", "data.micro_batch_size=4"});
  EXPECT_GE(fewest, 2);
  EXPECT_EQ(reads_in_a_step({"model.layers=3", "data.micro_batch_size=1"}), fewest);
}

}  // namespace
}  // namespace cairn::trainer
