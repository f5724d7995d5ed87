#include "parallel/collectives.h"

#include <torch/types.h>

#include "base/log.h"
#include "parallel/device.h"
#include "parallel/gpu_choice.h"

namespace cairn::trainer {

Collectives::Collectives(const Ranks& ranks, double timeout, DeviceChoice choice)
    : rank_(ranks.rank), size_(ranks.world_size), watch_(ranks, timeout) {
  if (size_ > 1) watch_.run([&] { for_tensors_ = for_numbers_ = connect_gloo(ranks, "trainer", timeout); });
  if (choice == DeviceChoice::cpu) return;
  const int64_t seat = local_rank(rank_);
  if (!uses_gpus(choice, {.visible = collect(visible_gpus()), .local_ranks = collect(seat)})) return;
  device_ = select_gpu(seat);
  if (size_ > 1) watch_.run([&] { for_tensors_ = connect_nccl(ranks, "trainer/nccl", device_, timeout); });
}

Collectives::~Collectives() {
  if (for_tensors_ == for_numbers_) return;
  try {
    // NCCL's orderly end waits for its collectives, which never finish if a rank is lost.
    std::uncaught_exceptions() > 0 ? for_tensors_->abort() : for_tensors_->shutdown();
  } catch (const std::exception& error) {
    log::warning("rank {} could not close NCCL: {}", rank_, error.what());
  }
}

double Collectives::sum(double value) const {
  std::vector<at::Tensor> total{torch::full({1}, value, at::kDouble)};
  if (for_numbers_) wait(for_numbers_->allreduce(total));
  return total[0].item<double>();
}

std::vector<int64_t> Collectives::collect(int64_t value) const {
  if (!for_numbers_) return {value};
  at::Tensor mine = torch::full({1}, value, at::kLong);
  at::Tensor values = torch::empty({size_}, at::kLong);
  wait(for_numbers_->_allgather_base(values, mine));
  return {values.data_ptr<int64_t>(), values.data_ptr<int64_t>() + size_};
}

void Collectives::all_reduce(const at::Tensor& whole) const {
  std::vector<at::Tensor> tensors{whole};
  if (for_tensors_) wait(for_tensors_->allreduce(tensors));
}

at::Tensor Collectives::reduce_scatter(at::Tensor whole) const {
  if (!for_tensors_) return whole;
  if (device_.is_cuda()) {
    at::Tensor shard = whole.new_empty({whole.numel() / size_});
    wait(for_tensors_->_reduce_scatter_base(shard, whole));
    return shard;
  }
  // Gloo's own reduce-scatter is a full all-reduce. Exchanging the shards sends half as much.
  at::Tensor received = at::empty_like(whole);
  std::vector<int64_t> equal_splits;
  wait(for_tensors_->alltoall_base(received, whole, equal_splits, equal_splits));
  return received.view({size_, -1}).sum(0);
}

void Collectives::all_gather(at::Tensor whole, at::Tensor shard) const {
  if (for_tensors_) {
    wait(for_tensors_->_allgather_base(whole, shard));
  } else {
    whole.copy_(shard);
  }
}

void Collectives::wait(const c10::intrusive_ptr<c10d::Work>& work) const {
  watch_.run([&] { work->wait(); });
}

}  // namespace cairn::trainer
