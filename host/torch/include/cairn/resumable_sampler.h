// A sampler for torch::data::make_data_loader that resumes in the middle of an epoch.
#pragma once

#include <torch/data/dataloader_options.h>
#include <torch/data/samplers/base.h>
#include <torch/data/samplers/serialize.h>

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace cairn {

class SampleCursor;

struct SamplerOptions {
  bool shuffle = true;
  /// The order depends on this, the size and the epoch alone. Give all ranks the same.
  int64_t seed = 0;
  /// Which of how many data-parallel replicas this rank is. Each takes every `replicas`-th sample of the order.
  int replica = 0;
  int replicas = 1;
};

/// Takes the place of LibTorch's random, sequential and distributed samplers. Copies are one and the same sampler,
/// so give it to one data loader, and track it too.
///
///     for (int64_t epoch = sampler.epoch(); epoch < epochs; ++epoch) {
///       for (auto& batch : sampler.batches(*loader, epoch)) ...
///     }
///
/// A loader's workers ask for batches ahead of the loop. That is why the loop goes through batches(), which counts
/// those that it has really had.
class ResumableSampler final : public torch::data::samplers::Sampler<> {
 public:
  explicit ResumableSampler(size_t size, const SamplerOptions& options = {});

  /// The epoch whose batches() the loop has not yet run to the end, counting from 0.
  int64_t epoch() const;
  /// Goes to the start of an epoch.
  void set_epoch(int64_t epoch);
  /// Whether the batch that the loop has is the last of its epoch, for Step::ends_epoch.
  bool ends_epoch() const;

  /// A loader's range of batches, which tells the sampler how far the loop has come.
  template <typename LoaderIterator>
  class Batches {
   public:
    class Iterator {
     public:
      auto& operator*() const {
        range_->sampler_->note_taken(range_->index_ + 1);
        return *range_->at_;
      }
      auto* operator->() const { return &**this; }
      Iterator& operator++() {
        range_->sampler_->note_taken(++range_->index_);
        ++range_->at_;
        return *this;
      }
      bool operator==(std::default_sentinel_t /*end*/) const {
        if (range_->at_ != range_->end_) return false;
        range_->sampler_->note_end();
        return true;
      }

     private:
      friend class Batches;
      explicit Iterator(Batches& range) : range_(&range) {}

      Batches* range_;
    };

    Iterator begin() { return Iterator(*this); }
    std::default_sentinel_t end() const { return {}; }

   private:
    friend class ResumableSampler;
    Batches(ResumableSampler& sampler, LoaderIterator begin, LoaderIterator end)
        : sampler_(&sampler), at_(std::move(begin)), end_(std::move(end)) {}

    ResumableSampler* sampler_;
    LoaderIterator at_;
    LoaderIterator end_;
    int64_t index_ = 0;
  };

  /// What is left of `epoch`, or all of it if it is not epoch(). Straight after a resume, it must be epoch().
  /// Nothing is left if the checkpoint was saved at the epoch's last step, and the code after that loop then still
  /// runs.
  template <typename Loader>
  auto batches(Loader& loader, int64_t epoch) {
    open(loader.options(), epoch);
    auto begin = loader.begin();
    check_opened();
    return Batches<decltype(begin)>(*this, std::move(begin), loader.end());
  }

  // The data loader calls these two.
  void reset(std::optional<size_t> new_size = std::nullopt) override;
  std::optional<std::vector<size_t>> next(size_t batch_size) override;
  // And torch::save and torch::load these.
  void save(torch::serialize::OutputArchive& archive) const override;
  void load(torch::serialize::InputArchive& archive) override;

 private:
  friend class Checkpointer;

  void open(const torch::data::FullDataLoaderOptions& options, int64_t epoch);
  void check_opened();
  void note_taken(int64_t batches);
  void note_end();

  std::shared_ptr<SampleCursor> cursor_;
};

}  // namespace cairn
