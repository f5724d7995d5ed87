// Which samples each step trains on, and which rank takes which.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace cairn::trainer {

struct Batch {
  std::vector<int64_t> samples;
  bool ends_epoch = false;
};

/// Every sample once an epoch. The order depends on neither the world size nor the batch size, and is
/// computed rather than stored, so going on from any position takes no time and no memory.
class SampleOrder {
 public:
  struct Position {
    int64_t epoch = 0;
    int64_t sample = 0;  ///< how many this epoch has used
  };

  /// With no seed, the samples come in the order of the file.
  SampleOrder(int64_t size, std::optional<uint64_t> seed) : size_(size), seed_(seed) {}

  /// The last batch of an epoch has only what is left.
  Batch next(int64_t batch_size);
  /// How many more batches it takes until `epochs` epochs are complete.
  int64_t batches_until(int64_t epochs, int64_t batch_size) const;

  /// For a checkpoint to save and restore.
  Position& position() { return position_; }
  /// Call after a restore. A position beyond the data, which must have shrunk, starts its epoch again.
  void fit_position();
  bool has_begun() const { return position_.epoch != 0 || position_.sample != 0; }
  /// Goes to where that many batches from the start would have led.
  void place_after(int64_t batches, int64_t batch_size);

 private:
  int64_t size_;
  std::optional<uint64_t> seed_;
  Position position_;
};

/// One rank's share of a batch, in pieces of at most `micro_batch_size`. Every rank gets the same number
/// of pieces, if need be empty ones, because ZeRO communicates during each.
std::vector<std::span<const int64_t>> micro_batches(std::span<const int64_t> samples, int rank, int world_size,
                                                    int64_t micro_batch_size);

}  // namespace cairn::trainer
