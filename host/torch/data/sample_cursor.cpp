#include "data/sample_cursor.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randperm.h>

#include <algorithm>
#include <array>

#include "base/checksum.h"
#include "base/fail.h"

namespace cairn {
namespace {

/// From a generator of its own, so that it is the same on every rank and training's random state is left alone.
at::Tensor shuffled_order(int64_t size, int64_t seed, int64_t epoch) {
  const std::array<int64_t, 2> identity{seed, epoch};
  return at::randperm(size, at::detail::createCPUGenerator(checksum(identity.data(), sizeof identity)), at::kLong);
}

}  // namespace

SampleCursor::SampleCursor(int64_t size, const SamplerOptions& options) : size_(size), options_(options) {
  if (size < 0) fail(Kind::usage, "a sampler cannot have {} samples", size);
  if (options.replica < 0 || options.replica >= options.replicas) {
    fail(Kind::usage, "a sampler's replica must be from 0 to below its replicas, but they are {} and {}",
         options.replica, options.replicas);
  }
}

void SampleCursor::move_to(Position position) {
  // The data may have shrunk since the position was stored.
  position.sample = std::clamp<int64_t>(position.sample, 0, size_);
  taken_ = trained_ = position;
  just_resumed_ = false;
  pass_.reset();
}

void SampleCursor::resume_at(Position position) {
  move_to(position);
  just_resumed_ = true;
}

void SampleCursor::plan_pass(int64_t epoch, int64_t batch_size, bool drop_last) {
  if (epoch != taken_.epoch && just_resumed_) {
    fail(Kind::usage,
         "the sampler has resumed in epoch {}, but the loop starts at epoch {}. Start it at sampler.epoch(), after "
         "resume().",
         taken_.epoch, epoch);
  }
  if (epoch != taken_.epoch) move_to({.epoch = epoch});
  just_resumed_ = false;
  const int64_t left = size_ - taken_.sample;
  const int64_t replicas = options_.replicas;
  // All replicas must take the same number of steps, so the order is either cut short or wraps around.
  const int64_t share = drop_last ? left / replicas / batch_size * batch_size : (left + replicas - 1) / replicas;
  pass_ = {.first_sample = taken_.sample, .batch_size = batch_size, .share = share};
  if (options_.shuffle) pass_->order = shuffled_order(size_, options_.seed, epoch);
}

bool SampleCursor::start_pass() { return pass_ && !std::exchange(pass_->started, true); }

std::optional<std::vector<size_t>> SampleCursor::next_batch() {
  if (!pass_ || pass_->given == pass_->share) return std::nullopt;
  const int64_t* const order = pass_->order.defined() ? pass_->order.const_data_ptr<int64_t>() : nullptr;
  std::vector<size_t> batch(std::min(pass_->batch_size, pass_->share - pass_->given));
  for (size_t& sample : batch) {
    const int64_t place = (pass_->first_sample + (pass_->given++ * options_.replicas) + options_.replica) % size_;
    sample = order != nullptr ? order[place] : place;
  }
  return batch;
}

void SampleCursor::note_taken(int64_t batches) {
  if (!pass_) return;
  const int64_t samples = batches * pass_->batch_size;
  taken_.sample = samples >= pass_->share ? size_ : pass_->first_sample + (samples * options_.replicas);
}

void SampleCursor::end_pass() {
  if (pass_) move_to({.epoch = taken_.epoch + 1});
}

}  // namespace cairn
