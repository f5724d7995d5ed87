#include "parallel/flat_block.h"

#include <algorithm>

namespace cairn::trainer {
namespace {

/// Swaps the memory under a tensor and all its views. Dropping the tensor would free nothing, because
/// autograd keeps views of the weights for the backward pass.
void reallocate(const at::Tensor& tensor, size_t bytes) {
  const c10::Storage& storage = tensor.storage();
  storage.set_data_ptr_noswap(storage.allocator()->allocate(bytes));
  storage.set_nbytes(bytes);
}

}  // namespace

FlatBlock::FlatBlock(const std::vector<Parameter>& parameters, const Collectives& collectives, const LoopConfig& config,
                     uint64_t seed)
    : collectives_(collectives),
      strategy_(config.strategy),
      is_frozen_(!parameters.front().tensor.requires_grad()),
      shards_(strategy_ == Strategy::ddp ? 1 : collectives.size()) {
  int64_t size = 0;
  for (const Parameter& parameter : parameters) size += parameter.tensor.numel();
  shard_size_ = (size + shards_ - 1) / shards_;
  shard_begin_ = shards_ > 1 ? collectives.rank() * shard_size_ : 0;
  allocate(config.precision == Precision::bf16 ? at::kBFloat16 : at::kFloat);

  int64_t offset = 0;
  for (const Parameter& parameter : parameters) {
    add(parameter, offset, seed);
    offset += parameter.tensor.numel();
  }
  release();
  publish_weights();
}

void FlatBlock::allocate(at::ScalarType dtype) {
  const auto shard_of = [&](const at::Tensor& whole) { return whole.narrow(0, shard_begin_, shard_size_); };
  const int64_t padded_size = shard_size_ * shards_;
  const at::TensorOptions low = at::device(collectives_.device()).dtype(dtype);
  const at::TensorOptions full = low.dtype(at::kFloat);
  weights_ = torch::empty({padded_size}, low);
  weight_shard_ = strategy_ == Strategy::zero3 ? torch::zeros({shard_size_}, low) : shard_of(weights_).zero_();
  if (is_frozen_) return;
  master_shard_ = weight_shard_.to(at::kFloat);
  if (strategy_ < Strategy::zero2) gradients_ = torch::zeros({padded_size}, full);
  gradient_shard_ = gradients_.defined() ? shard_of(gradients_) : torch::zeros({shard_size_}, full);
}

void FlatBlock::add(const Parameter& parameter, int64_t offset, uint64_t seed) {
  const at::Tensor& tensor = parameter.tensor;
  tensor.set_data(weights_.narrow(0, offset, tensor.numel()).view(tensor.sizes()));

  const auto within_shard = [&](int64_t index) { return std::clamp(index - shard_begin_, int64_t{0}, shard_size_); };
  const int64_t begin = within_shard(offset);
  const int64_t length = within_shard(offset + tensor.numel()) - begin;
  Piece& piece = pieces_.emplace_back(Piece{.parameter = tensor,
                                            .placement = {.shape = tensor.sizes().vec()},
                                            .weight = weight_shard_.narrow(0, begin, length)});
  if (!is_frozen_) {
    piece.master = master_shard_.narrow(0, begin, length);
    piece.gradient = gradient_shard_.narrow(0, begin, length);
  }
  if (shards_ > 1) piece.placement.flat = Placement::Flat{.offset = offset, .shard_size = shard_size_};
  if (length == 0) return;
  const at::Tensor initial = parameter.initial_values(seed).flatten().narrow(0, shard_begin_ + begin - offset, length);
  (is_frozen_ ? piece.weight : piece.master).copy_(initial);
}

void FlatBlock::gather() {
  if (strategy_ != Strategy::zero3) return;
  reallocate(weights_, weights_.nbytes());
  collectives_.all_gather(weights_, weight_shard_);
}

void FlatBlock::release() {
  if (strategy_ == Strategy::zero3) reallocate(weights_, 0);
}

void FlatBlock::zero_gradients() { (gradients_.defined() ? gradients_ : gradient_shard_).zero_(); }

void FlatBlock::accumulate_gradients() {
  if (gradients_.defined()) {
    move_gradients_into(gradients_);
    return;
  }
  const at::Tensor whole = gradient_shard_.new_zeros({shard_size_ * shards_});
  move_gradients_into(whole);
  gradient_shard_.add_(collectives_.reduce_scatter(whole));
}

void FlatBlock::move_gradients_into(const at::Tensor& whole) {
  for (const Piece& piece : pieces_) {
    const at::Tensor& parameter = piece.parameter;
    const at::Tensor gradient = std::exchange(parameter.mutable_grad(), {});
    // A pass over no samples may reach a parameter without leaving it a gradient.
    if (!gradient.defined()) continue;
    whole.narrow(0, parameter.storage_offset(), parameter.numel()).view(parameter.sizes()).add_(gradient);
  }
}

void FlatBlock::reduce_gradients() {
  if (strategy_ == Strategy::ddp) collectives_.all_reduce(gradients_);
  if (strategy_ == Strategy::zero1) gradient_shard_.copy_(collectives_.reduce_scatter(gradients_));
}

at::Tensor FlatBlock::squared_gradient_norm() const {
  // Replicas share out the sum too, which is quicker and cannot leave them with different results.
  const at::Tensor term =
      shards_ > 1 ? gradient_shard_ : gradient_shard_.tensor_split(collectives_.size())[collectives_.rank()];
  return term.square().sum();
}

void FlatBlock::scale_gradients(double factor) { gradient_shard_.mul_(factor); }

void FlatBlock::publish_weights() {
  if (!is_frozen_ && !master_shard_.is_same(weight_shard_)) weight_shard_.copy_(master_shard_);
  if (shards_ > 1 && strategy_ != Strategy::zero3) collectives_.all_gather(weights_, weight_shard_);
}

}  // namespace cairn::trainer
