#include "parallel/parallel_model.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "config/freeze.h"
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
at::Tensor cut(const at::Tensor& hidden, bool needs_gradient) { return hidden.detach().requires_grad_(needs_gradient); }

/// A tied weight is one tensor under two names, so either name freezes it.
void freeze_parameters(const Model& model, const TrainConfig& config) {
  const auto parameters = model.named_parameters();
  for (const std::string& name : names_to_freeze(config, parameters.keys())) parameters[name].set_requires_grad(false);
  const auto is_trained = [](const at::Tensor& parameter) { return parameter.requires_grad(); };
  if (std::ranges::none_of(parameters.values(), is_trained)) refuse_to_freeze_everything(config);
}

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
  freeze_parameters(*model_, config);
  for (const auto& block : model_->block_parameters()) add_stage(block, config);
  add_stage(model_->outer_parameters(), config);
}

void ParallelModel::add_stage(const std::vector<Parameter>& parameters, const TrainConfig& config) {
  const auto add_block = [&](std::list<FlatBlock>& blocks, bool is_trained) {
    std::vector<Parameter> chosen = parameters;
    std::erase_if(chosen, [&](const Parameter& one) { return one.tensor.requires_grad() != is_trained; });
    return chosen.empty() ? nullptr : &blocks.emplace_back(chosen, collectives_, config.train, config.checkpoints.seed);
  };
  stages_.push_back({.trained = add_block(trained_, true), .frozen = add_block(frozen_, false)});
}

void ParallelModel::Stage::gather() const {
  if (trained != nullptr) trained->gather();
  if (frozen != nullptr) frozen->gather();
}

void ParallelModel::Stage::release() const {
  if (trained != nullptr) trained->release();
  if (frozen != nullptr) frozen->release();
}

void ParallelModel::Stage::accumulate_gradients() const {
  if (trained != nullptr) trained->accumulate_gradients();
}

double ParallelModel::compute_gradients(const Dataset& data, std::span<const int64_t> samples) {
  model_->train();
  for (FlatBlock& block : trained_) block.zero_gradients();
  // Each token counts the same, however unevenly ranks and micro-batches share the batch.
  const double weight = 1 / static_cast<double>(std::ssize(samples) * data.sequence_length);
  Total loss(device());
  for (const auto micro_batch : micro_batches(samples, collectives_.rank(), collectives_.size(), micro_batch_size_)) {
    loss.add(forward_backward(load(data, micro_batch, device()), weight));
  }
  for (FlatBlock& block : trained_) block.reduce_gradients();
  return collectives_.sum(loss.read());
}

at::Tensor ParallelModel::forward_backward(const at::Tensor& samples, double weight) {
  // Block i turns inputs[i], which is outputs[i] detached, into outputs[i + 1].
  std::vector<at::Tensor> inputs;
  std::vector<at::Tensor> outputs;

  outer().gather();
  outputs.push_back(model_->embed(inputs_of(samples)));
  // The backward pass goes only as far as the first stage that is trained. That is read from the parameters and not
  // from the blocks' graphs, since a rank with no samples has other graphs, and all ranks must gather alike.
  bool follows_trained = outputs.back().requires_grad();
  for (size_t index = 0; index < layers(); ++index) {
    stages_[index].gather();
    inputs.push_back(cut(outputs.back(), follows_trained));
    outputs.push_back(model_->apply_block(index, inputs.back()));
    stages_[index].release();
    follows_trained = follows_trained || stages_[index].trained != nullptr;
  }
  inputs.push_back(cut(outputs.back(), follows_trained));
  at::Tensor loss = summed_loss(model_->predict(inputs.back()), samples) * weight;

  const auto backward_one_stage = [&] {
    if (outputs.back().requires_grad()) outputs.back().backward(inputs.back().grad());
    outputs.pop_back();
    inputs.pop_back();
  };
  loss.backward();
  for (size_t index = layers(); index-- > 0 && inputs.back().requires_grad();) {
    stages_[index].gather();
    backward_one_stage();
    stages_[index].release();
    stages_[index].accumulate_gradients();
  }
  backward_one_stage();
  outer().release();
  outer().accumulate_gradients();
  return loss;
}

double ParallelModel::clip_gradients(double max_norm) {
  Total squared(device());
  for (const FlatBlock& block : trained_) squared.add(block.squared_gradient_norm());
  const double norm = std::sqrt(collectives_.sum(squared.read()));
  if (max_norm > 0 && norm > max_norm) {
    for (FlatBlock& block : trained_) block.scale_gradients(max_norm / norm);
  }
  return norm;
}

void ParallelModel::publish_weights() {
  for (FlatBlock& block : trained_) block.publish_weights();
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
    stages_[index].gather();
    hidden = model_->apply_block(index, hidden);
    stages_[index].release();
  }
  at::Tensor logits = model_->predict(hidden);
  outer().release();
  return logits;
}

std::vector<Piece> ParallelModel::pieces() const {
  std::vector<Piece> pieces;
  for (const auto* blocks : {&trained_, &frozen_}) {
    for (const FlatBlock& block : *blocks) pieces.insert(pieces.end(), block.pieces().begin(), block.pieces().end());
  }
  std::map<const c10::TensorImpl*, size_t> positions;
  for (const at::Tensor& parameter : model_->parameters_in_transformers_order()) {
    positions.emplace(parameter.unsafeGetTensorImpl(), positions.size());
  }
  std::ranges::sort(pieces, {},
                    [&](const Piece& piece) { return positions.at(piece.parameter.unsafeGetTensorImpl()); });
  return pieces;
}

}  // namespace cairn::trainer
