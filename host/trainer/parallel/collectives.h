#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <vector>

#include "cairn/rank_watch.h"
#include "config/train_config.h"

namespace cairn::trainer {

/// The collectives that training needs. Each throws cairn::Error if a rank is lost. They block, except that those on
/// a GPU's tensors hold up its stream instead.
class Collectives {
 public:
  /// Collective. The ranks agree to use CPUs, or a GPU each. A rank that is alone opens no socket.
  Collectives(const Ranks& ranks, double timeout, DeviceChoice choice = DeviceChoice::cpu);
  Collectives(const Collectives&) = delete;
  Collectives& operator=(const Collectives&) = delete;
  ~Collectives();

  int rank() const { return rank_; }
  int size() const { return size_; }
  at::Device device() const { return device_; }

  double sum(double value) const;
  /// Every rank's value, in the order of the ranks.
  std::vector<int64_t> collect(int64_t value) const;

  // These take flat tensors on device(). `whole` is size() equal shards, one a rank.

  /// Replaces `whole` with its sum over the ranks.
  void all_reduce(const at::Tensor& whole) const;
  /// This rank's shard of the sum.
  at::Tensor reduce_scatter(at::Tensor whole) const;
  /// Fills `whole` with every rank's `shard`, which may be a view of its place there.
  void all_gather(at::Tensor whole, at::Tensor shard) const;

  /// Leaves the reason for this rank's failure where the other ranks find it, so that their errors can name it.
  void report_failure(const std::string& cause) const { watch_.report_failure(cause); }

 private:
  void wait(const c10::intrusive_ptr<c10d::Work>& work) const;

  int rank_;
  int size_;
  at::Device device_ = at::kCPU;
  c10::intrusive_ptr<c10d::Backend> for_numbers_;  // Gloo
  c10::intrusive_ptr<c10d::Backend> for_tensors_;  // the same, or NCCL
  RankWatch watch_;
};

}  // namespace cairn::trainer
