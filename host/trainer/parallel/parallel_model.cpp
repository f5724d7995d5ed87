#include "parallel/parallel_model.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "data/sample_order.h"

namespace cairn::trainer {
namespace {

/// One row for each sample: its inputs, and then one more token.
at::Tensor load(const Dataset& data, std::span<const int64_t> samples, at::Device device) {
  return torch::tensor(data.read(samples), at::kLong).view({std::ssize(samples), data.sequence_length + 1}).to(device);
}

at::Tensor inputs_of(const at::Tensor& samples) { return samples.slice(1, 0, -1); }

at::Tensor summed_loss(const at::Tensor& logits, const at::Tensor& samples) {
  return at::cross_entropy_loss(logits.flatten(0, 1).to(at::kFloat), samples.slice(1, 1).flatten(), /*weight=*/{},
                                at::Reduction::Sum);
}

/// The start of a new autograd graph, whose gradient the graph before it is later fed.
at::Tensor cut(const at::Tensor& hidden) { return hidden.detach().requires_grad_(); }

/// Adds up numbers on their device. To read each would make the host wait for a GPU, and for any copy from it.
class Total {
 public:
  explicit Total(at::Device device) : sum_(torch::zeros({}, at::device(device).dtype(at::kDouble))) {}

  void add(const at::Tensor& number) { sum_.add_(number.detach()); }
  double read() const { return sum_.item<double>(); }

 private:
  at::Tensor sum_;
};

}  // namespace

ParallelModel::ParallelModel(const TrainConfig& config, const Collectives& collectives)
    : collectives_(collectives),
      // No more than a rank's share of a batch, so that evaluating needs no more memory than training.
      micro_batch_size_(std::min(config.data.micro_batch_size, (config.data.batch_size - 1) / collectives.size() + 1)),
      model_(make_model(config.model)) {
  const uint64_t seed = config.checkpoints.seed;
  for (const auto& block : model_->block_parameters()) blocks_.emplace_back(block, collectives, config.train, seed);
  blocks_.emplace_back(model_->outer_parameters(), collectives, config.train, seed);
}

double ParallelModel::compute_gradients(const Dataset& data, std::span<const int64_t> samples) {
  model_->train();
  for (FlatBlock& block : blocks_) block.zero_gradients();
  // Each token counts the same, however unevenly ranks and micro-batches share the batch.
  const double weight = 1 / static_cast<double>(std::ssize(samples) * data.sequence_length);
  Total loss(device());
  for (const auto micro_batch : micro_batches(samples, collectives_.rank(), collectives_.size(), micro_batch_size_)) {
    loss.add(forward_backward(load(data, micro_batch, device()), weight));
  }
  for (FlatBlock& block : blocks_) block.reduce_gradients();
  return collectives_.sum(loss.read());
}

at::Tensor ParallelModel::forward_backward(const at::Tensor& samples, double weight) {
  // Block i turns inputs[i], which is outputs[i] detached, into outputs[i + 1].
  std::vector<at::Tensor> inputs;
  std::vector<at::Tensor> outputs;

  outer().gather();
  outputs.push_back(model_->embed(inputs_of(samples)));
  for (size_t index = 0; index < layers(); ++index) {
    blocks_[index].gather();
    inputs.push_back(cut(outputs.back()));
    outputs.push_back(model_->apply_block(index, inputs.back()));
    blocks_[index].release();
  }
  inputs.push_back(cut(outputs.back()));
  at::Tensor loss = summed_loss(model_->predict(inputs.back()), samples) * weight;

  const auto backward_one_stage = [&] {
    outputs.back().backward(inputs.back().grad());
    outputs.pop_back();
    inputs.pop_back();
  };
  loss.backward();
  for (size_t index = layers(); index-- > 0;) {
    blocks_[index].gather();
    backward_one_stage();
    blocks_[index].release();
    blocks_[index].accumulate_gradients();
  }
  backward_one_stage();
  outer().release();
  outer().accumulate_gradients();
  return loss;
}

double ParallelModel::clip_gradients(double max_norm) {
  Total squared(device());
  for (const FlatBlock& block : blocks_) squared.add(block.squared_gradient_norm());
  const double norm = std::sqrt(collectives_.sum(squared.read()));
  if (max_norm > 0 && norm > max_norm) {
    for (FlatBlock& block : blocks_) block.scale_gradients(max_norm / norm);
  }
  return norm;
}

void ParallelModel::publish_weights() {
  for (FlatBlock& block : blocks_) block.publish_weights();
}

double ParallelModel::evaluate(const Dataset& data) {
  std::vector<int64_t> all(data.size);
  std::iota(all.begin(), all.end(), 0);
  Total loss(device());
  for (const auto micro_batch : micro_batches(all, collectives_.rank(), collectives_.size(), micro_batch_size_)) {
    const at::Tensor samples = load(data, micro_batch, device());
    loss.add(summed_loss(logits(inputs_of(samples)), samples));
  }
  return collectives_.sum(loss.read()) / static_cast<double>(data.size * data.sequence_length);
}

at::Tensor ParallelModel::logits(const at::Tensor& tokens) {
  const at::NoGradGuard no_gradients;
  model_->eval();
  outer().gather();
  at::Tensor hidden = model_->embed(tokens);
  for (size_t index = 0; index < layers(); ++index) {
    blocks_[index].gather();
    hidden = model_->apply_block(index, hidden);
    blocks_[index].release();
  }
  at::Tensor logits = model_->predict(hidden);
  outer().release();
  return logits;
}

std::vector<Piece> ParallelModel::pieces() const {
  std::vector<Piece> pieces;
  for (const FlatBlock& block : blocks_) pieces.insert(pieces.end(), block.pieces().begin(), block.pieces().end());
  return pieces;
}

}  // namespace cairn::trainer
