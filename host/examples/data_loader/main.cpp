// A classifier trained from LibTorch's data loader, with workers, shuffling and a plateau schedule.
//
//     build/examples/data_loader host/examples/data_loader/run.toml 40
//
// Stop it in any way and give the same command again: it ends with the bits of a run that never stopped.
#include <ATen/Parallel.h>
#include <cairn/checkpointer.h>
#include <cairn/resumable_sampler.h>
#include <torch/data/dataloader.h>
#include <torch/data/datasets/map.h>
#include <torch/data/transforms/stack.h>
#include <torch/nn/modules/linear.h>
#include <torch/optim/adam.h>
#include <torch/optim/schedulers/reduce_on_plateau_scheduler.h>
#include <torch/utils.h>

#include <cinttypes>
#include <cstdio>

#include "../command_line.h"
#include "spirals.h"

namespace example {
namespace {

struct Classifier : torch::nn::Module {
  torch::Tensor loss(const torch::Tensor& points, const torch::Tensor& labels) {
    return torch::cross_entropy_loss(output(torch::dropout(hidden(points).relu(), 0.1, is_training())), labels);
  }

  double evaluate(const Spirals& data) {
    const torch::NoGradGuard no_grad;
    eval();
    const auto mean = loss(data.points, data.labels).item<double>();
    train();
    return mean;
  }

  torch::nn::Linear hidden = register_module("hidden", torch::nn::Linear(2, 64));
  torch::nn::Linear output = register_module("output", torch::nn::Linear(64, Spirals::kArms));
};

int train(const Arguments& arguments) {
  if (arguments.size() < 2) refuse("usage: data_loader CONFIG EPOCHS [KEY=VALUE]...");
  const int epochs = positive_number("EPOCHS", arguments[1]);
  const auto config = cairn::Config::load(arguments[0], {arguments.begin() + 2, arguments.end()});
  // A network this small gains nothing from threads.
  at::set_num_threads(1);

  torch::manual_seed(config.seed);
  Spirals training(500);
  const Spirals validation(200);
  Classifier model;
  torch::optim::Adam optimizer(model.parameters(), 0.05);
  using Plateau = torch::optim::ReduceLROnPlateauScheduler;
  Plateau plateau(optimizer, Plateau::min, /*factor=*/0.5, /*patience=*/1);
  cairn::ResumableSampler sampler(training.size().value(), {.seed = config.seed});
  const auto loader = torch::data::make_data_loader(training.map(torch::data::transforms::Stack<>()), sampler,
                                                    torch::data::DataLoaderOptions(32).workers(2));

  cairn::Checkpointer checkpoints(config);
  checkpoints.track("default", model, optimizer);
  checkpoints.track("plateau", plateau);
  checkpoints.track("data", sampler);
  checkpoints.resume();

  cairn::StepResult result;
  for (int64_t epoch = sampler.epoch(); epoch < epochs && !result.stop; ++epoch) {
    for (const torch::data::Example<>& batch : sampler.batches(*loader, epoch)) {
      optimizer.zero_grad();
      model.loss(batch.data, batch.target).backward();
      checkpoints.before_update();
      optimizer.step();

      cairn::Step step{.ends_epoch = sampler.ends_epoch()};
      if (step.ends_epoch) {
        const double loss = step.metrics["validation_loss"] = model.evaluate(validation);
        plateau.step(static_cast<float>(loss));
        const double rate = optimizer.param_groups()[0].options().get_lr();
        std::printf("epoch %" PRId64 " loss %.9g rate %.9g\n", epoch + 1, loss, rate);
      }
      result = checkpoints.end_step(step);
      if (result.stop) break;
    }
  }
  checkpoints.finish();
  return result.signal != 0 ? cairn::kExitPreempted : 0;
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) { return example::run(example::train, argc, argv); }
