#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <vector>

#include "cairn/ranks.h"

namespace cairn::trainer {

/// The collectives that training needs. Each blocks, and throws cairn::Error if a rank is lost.
class Group {
 public:
  /// Collective. A rank that is alone opens no socket.
  Group(const Ranks& ranks, double timeout);

  int rank() const { return rank_; }
  int size() const { return size_; }

  double sum(double value) const;
  /// Every rank's value, in the order of the ranks.
  std::vector<int64_t> collect(int64_t value) const;

  // These take flat tensors. `whole` is size() equal shards, one a rank.

  /// Replaces `whole` with its sum over the ranks.
  void all_reduce(const at::Tensor& whole) const;
  /// This rank's shard of the sum.
  at::Tensor reduce_scatter(at::Tensor whole) const;
  /// Fills `whole` with every rank's `shard`, which may be a view of its place there.
  void all_gather(at::Tensor whole, at::Tensor shard) const;

 private:
  void wait(const c10::intrusive_ptr<c10d::Work>& work) const;

  int rank_;
  int size_;
  c10::intrusive_ptr<c10d::Backend> backend_;
};

}  // namespace cairn::trainer
