#pragma once

#include "binding/interpreter.h"
#include "binding/interrupt.h"
#include "group/doubling.h"

namespace cairn::python {

/// The ranks of torch.distributed. Python only sends and receives, and the collectives are built on that.
///
/// Every call throws once `interrupt` is set, even on one rank. Each stage of a save ends with a collective, so that is
/// what keeps an interrupted save from its commit.
class PythonGroup final : public Group {
 public:
  /// `channel` is a cairn._ranks.Channel, or None if there is one rank.
  PythonGroup(int rank, int size, nb::object channel, const Interrupt& interrupt)
      : rank_(rank), size_(size), channel_(std::move(channel)), interrupt_(interrupt) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void sum(std::span<uint64_t> words) override;
  void broadcast(std::span<std::byte> bytes, int root) override;
  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override;

 private:
  int rank_;
  int size_;
  Ref channel_;
  const Interrupt& interrupt_;
};

}  // namespace cairn::python
