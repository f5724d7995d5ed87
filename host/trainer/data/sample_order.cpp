#include "data/sample_order.h"

#include <algorithm>
#include <bit>

#include "data/seed.h"

namespace cairn::trainer {
namespace {

int64_t divide_up(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

/// Element `index` of a random permutation of [0, size). A Feistel network permutes the numbers of some
/// even count of bits; applying it until the result is below `size` permutes just those.
uint64_t permuted(uint64_t index, uint64_t size, uint64_t key) {
  constexpr uint64_t kRounds = 8;
  const auto half = (std::bit_width(size) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t low = index & mask;
      index = (low << half) | ((index >> half) ^ (derive_seed(key + round, "round", low) & mask));
    }
  } while (index >= size);
  return index;
}

/// Piece `index` of `count` pieces whose sizes differ by one at most.
std::span<const int64_t> piece(std::span<const int64_t> samples, size_t index, size_t count) {
  const size_t begin = samples.size() * index / count;
  return samples.subspan(begin, samples.size() * (index + 1) / count - begin);
}

}  // namespace

Batch SampleOrder::next(int64_t batch_size) {
  const int64_t end = std::min(position_.sample + batch_size, size_);
  const uint64_t key = derive_seed(seed_.value_or(0), "shuffle", position_.epoch);
  Batch batch{.ends_epoch = end == size_};
  for (int64_t index = position_.sample; index < end; ++index) {
    batch.samples.push_back(seed_ ? static_cast<int64_t>(permuted(index, size_, key)) : index);
  }
  position_ = batch.ends_epoch ? Position{position_.epoch + 1, 0} : Position{position_.epoch, end};
  return batch;
}

int64_t SampleOrder::batches_until(int64_t epochs, int64_t batch_size) const {
  if (position_.epoch >= epochs) return 0;
  return divide_up(size_ - position_.sample, batch_size) +
         (epochs - position_.epoch - 1) * divide_up(size_, batch_size);
}

void SampleOrder::fit_position() {
  if (position_.sample < 0 || position_.sample >= size_) position_.sample = 0;
}

void SampleOrder::place_after(int64_t batches, int64_t batch_size) {
  const int64_t batches_in_an_epoch = divide_up(size_, batch_size);
  position_ = {batches / batches_in_an_epoch, batches % batches_in_an_epoch * batch_size};
}

std::vector<std::span<const int64_t>> micro_batches(std::span<const int64_t> samples, int rank, int world_size,
                                                    int64_t micro_batch_size) {
  const std::span<const int64_t> share = piece(samples, rank, world_size);
  const int64_t largest_share = divide_up(std::ssize(samples), world_size);
  std::vector<std::span<const int64_t>> pieces(divide_up(largest_share, micro_batch_size));
  for (size_t index = 0; index < pieces.size(); ++index) pieces[index] = piece(share, index, pieces.size());
  return pieces;
}

}  // namespace cairn::trainer
