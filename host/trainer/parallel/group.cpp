#include "parallel/group.h"

#include <torch/types.h>

#include <string_view>

#include "base/fail.h"

namespace cairn::trainer {
namespace {

/// The first sentence of a Gloo error, without the "[file:line] " before it.
std::string_view gist(std::string_view message) {
  if (const size_t end = message.find("] "); message.starts_with('[') && end != std::string_view::npos) {
    message.remove_prefix(end + 2);
  }
  return message.substr(0, std::min(message.find('\n'), message.find(". ")));
}

}  // namespace

Group::Group(const Ranks& ranks, double timeout) : rank_(ranks.rank), size_(ranks.world_size) {
  if (size_ > 1) backend_ = connect_gloo(ranks, "trainer", timeout);
}

double Group::sum(double value) const {
  const at::Tensor total = torch::full({1}, value, at::kDouble);
  all_reduce(total);
  return total.item<double>();
}

std::vector<int64_t> Group::collect(int64_t value) const {
  const at::Tensor values = torch::empty({size_}, at::kLong);
  all_gather(values, torch::full({1}, value, at::kLong));
  return {values.data_ptr<int64_t>(), values.data_ptr<int64_t>() + size_};
}

void Group::all_reduce(const at::Tensor& whole) const {
  std::vector<at::Tensor> tensors{whole};
  if (backend_) wait(backend_->allreduce(tensors));
}

at::Tensor Group::reduce_scatter(at::Tensor whole) const {
  if (!backend_) return whole;
  // Gloo's own reduce-scatter is a full all-reduce. Exchanging the shards sends half as much.
  at::Tensor received = at::empty_like(whole);
  std::vector<int64_t> equal_splits;
  wait(backend_->alltoall_base(received, whole, equal_splits, equal_splits));
  return received.view({size_, -1}).sum(0);
}

void Group::all_gather(at::Tensor whole, at::Tensor shard) const {
  if (backend_) {
    wait(backend_->_allgather_base(whole, shard));
  } else {
    whole.copy_(shard);
  }
}

void Group::wait(const c10::intrusive_ptr<c10d::Work>& work) const {
  try {
    work->wait();
  } catch (const std::exception& error) {
    fail(Kind::failed, "rank {} lost contact with another rank: {}", rank_, gist(error.what()));
  }
}

}  // namespace cairn::trainer
