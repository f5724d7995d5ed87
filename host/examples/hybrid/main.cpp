// Tensor, pipeline and data parallelism at once, with checkpoints that load on any other mesh.
//
//     torchrun --no-python --nproc-per-node 4 build/examples/hybrid train 2 2 host/examples/hybrid/run.toml 50
//     torchrun --no-python --nproc-per-node 4 build/examples/hybrid train 1 2 host/examples/hybrid/run.toml 100
//     torchrun --no-python --nproc-per-node 3 build/examples/hybrid infer 3 1 runs/hybrid/state/latest
//
// The first trains on 2 tensor x 2 pipeline ranks. The second goes on from there with 2 stages, and the ranks
// that are left over make a second replica. The third loads just the weights, split three ways.
#include <ATen/Parallel.h>
#include <cairn/checkpointer.h>
#include <torch/optim/adamw.h>

#include <cinttypes>
#include <cstdio>

#include "../command_line.h"
#include "pipeline.h"

namespace example {
namespace {

cairn::Ranks join_mesh(int tensor, int pipeline) {
  if (pipeline > kBlocks) refuse("PIPELINE can be at most " + std::to_string(kBlocks) + ", a stage for each block");
  cairn::Ranks ranks = cairn::Ranks::from_environment();
  if (ranks.world_size % (int64_t{tensor} * pipeline) != 0) {
    refuse("TENSOR x PIPELINE must divide the number of ranks, which is " + std::to_string(ranks.world_size));
  }
  ranks.mesh = cairn::Mesh{.data = ranks.world_size / (tensor * pipeline), .tensor = tensor, .pipeline = pipeline};
  return ranks;
}

void print_held_out_loss(const cairn::Ranks& ranks, const Pipeline& pipeline) {
  const double loss = pipeline.evaluate(held_out_batch());
  if (ranks.rank == 0) std::printf("held-out loss %.9g\n", loss);
}

int train(const cairn::Ranks& ranks, const cairn::Config& config, int steps) {
  const MeshGroups groups(ranks);
  Stage stage(groups, config.seed);
  const Pipeline pipeline(groups, stage);
  torch::optim::AdamW optimizer(stage.parameters(), 1e-2);

  // The optimizer's state is placed like its parameters, so the layout is all that Cairn needs to know.
  cairn::Checkpointer checkpoints(config, ranks);
  checkpoints.track("network", stage, optimizer, stage.layout());

  cairn::StepResult result;
  for (int64_t step = checkpoints.resume().step + 1; step <= steps && !result.stop; ++step) {
    optimizer.zero_grad();
    const double loss = pipeline.compute_gradients(batch_of(step));
    checkpoints.before_update();
    optimizer.step();
    if (ranks.rank == 0) std::printf("step %" PRId64 " loss %.9g\n", step, loss);
    result = checkpoints.end_step({.metrics = {{"loss", loss}}});
  }
  checkpoints.finish();
  if (result.signal != 0) return cairn::kExitPreempted;
  print_held_out_loss(ranks, pipeline);
  return 0;
}

int infer(const cairn::Ranks& ranks, const std::string& checkpoint) {
  const MeshGroups groups(ranks);
  Stage stage(groups, /*seed=*/0);

  // An empty config writes nothing and takes no lock, so this can run beside the training job.
  cairn::Checkpointer checkpoints(cairn::Config{}, ranks);
  checkpoints.track("network", stage, stage.layout());
  checkpoints.load_weights(checkpoint);

  print_held_out_loss(ranks, Pipeline(groups, stage));
  return 0;
}

int train_or_infer(const Arguments& arguments) {
  const bool trains = arguments.size() >= 5 && arguments[0] == "train";
  const bool infers = arguments.size() == 4 && arguments[0] == "infer";
  if (!trains && !infers) {
    refuse(
        "usage: hybrid train TENSOR PIPELINE CONFIG STEPS [KEY=VALUE]...\n"
        "       hybrid infer TENSOR PIPELINE CHECKPOINT");
  }
  // The ranks usually share a machine, and a network this small gains nothing from threads.
  at::set_num_threads(1);
  const cairn::Ranks ranks =
      join_mesh(positive_number("TENSOR", arguments[1]), positive_number("PIPELINE", arguments[2]));
  if (infers) return infer(ranks, arguments[3]);
  const auto config = cairn::Config::load(arguments[3], {arguments.begin() + 5, arguments.end()});
  return train(ranks, config, positive_number("STEPS", arguments[4]));
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) { return example::run(example::train_or_infer, argc, argv); }
