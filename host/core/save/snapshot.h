#pragma once

#include <future>

#include "base/pages.h"
#include "cairn/config.h"
#include "save/plan.h"

namespace cairn {

/// The bytes of a rank's items as they were at one step.
class Snapshot final : public ItemSource {
 public:
  /// `sync` stages only what must be pieced together and lends the rest from the tensors themselves.
  /// `async` stages everything. `overlap` does too, but copies steady tensors on another thread.
  /// The plan and the staging area must outlive this. Collective.
  Snapshot(Group& group, const Plan& plan, const std::vector<LocalTensor>& tensors, SaveMode mode, Pages& staging);
  ~Snapshot() override;

  /// Waits for the overlapped copy. Gives the title of a tensor that has changed since the snapshot
  /// began, if any is seen to have.
  std::optional<std::string> finish_overlap();

  std::shared_ptr<const std::byte> acquire(size_t item, uint64_t offset, uint64_t count) override;

 private:
  /// A local tensor that the plan reads from.
  struct Source {
    std::shared_ptr<Memory> memory;
    std::shared_ptr<const std::byte> bytes;
    uint64_t size = 0;
    std::optional<uint64_t> fingerprint;  ///< for one that is copied late
  };

  void map_sources(const std::vector<LocalTensor>& tensors);
  void lay_out(SaveMode mode, Pages& staging);
  void pack(const Plan::Move& move, std::byte* destination) const;
  std::byte* staged(const Plan::Move& move) const;
  void copy(const std::vector<const Plan::Move*>& moves) const;

  const Plan& plan_;
  std::vector<Source> sources_;
  std::vector<std::byte*> staged_;       ///< for each item, unless it is lent
  std::vector<const Plan::Move*> lent_;  ///< for each item, the one move that is all of it, or null
  std::shared_future<void> overlapped_;
};

}  // namespace cairn
