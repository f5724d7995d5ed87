#include "distributed/gloo_group.h"

#include <ATen/ops/zeros.h>

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "cairn/rank_watch.h"
#include "group/doubling.h"

namespace cairn {
namespace {

template <typename Element>
std::vector<at::Tensor> tensor_over(std::span<Element> elements, at::ScalarType type) {
  return {at::from_blob(elements.data(), {std::ssize(elements)}, type)};
}

}  // namespace

class GlooGroup final : public Group {
 public:
  GlooGroup(const Ranks& ranks, const std::string& name, double timeout)
      : rank_(ranks.rank), size_(ranks.world_size), watch_(ranks, timeout) {
    communicate([&] { backend_ = connect_gloo(ranks, name, timeout); });
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void sum(std::span<uint64_t> words) override {
    if (words.empty()) return;
    // Gloo's ring moves the fewest bytes but takes the most round trips, so it is used only for long sums.
    constexpr size_t kMostDoubled = 8192;
    if (words.size() <= kMostDoubled)
      return communicate([&] { sum_by_doubling(rank_, size_, words, std::bind_front(&GlooGroup::transfer, this)); });
    std::vector<at::Tensor> tensors = tensor_over(words, at::kLong);
    communicate([&] { backend_->allreduce(tensors)->wait(); });
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    std::vector<at::Tensor> tensors = tensor_over(bytes, at::kByte);
    c10d::BroadcastOptions options;
    options.rootRank = root;
    communicate([&] { backend_->broadcast(tensors, options)->wait(); });
  }

  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    communicate([&] { transfer(sends, receives); }, RankWatch::Involves::some_ranks);
  }

 private:
  using Works = std::vector<c10::intrusive_ptr<c10d::Work>>;
  using Call = c10::intrusive_ptr<c10d::Work> (c10d::Backend::*)(std::vector<at::Tensor>&, int, int);
  enum Tag : uint8_t { data, end, receipt };

  /// Gloo does not end the wait for a message that is half sent when its peer goes, but only for one that has not
  /// begun. So a long message is followed by an end mark and a receipt, which are waited for first.
  void transfer(std::span<const Transfer> sends, std::span<const Transfer> receives) {
    Works ends;
    Works receipts;
    Works rest;
    start(&c10d::Backend::recv, receives, Tag::data, rest);
    start(&c10d::Backend::recv, receives, Tag::end, ends);
    start(&c10d::Backend::recv, sends, Tag::receipt, receipts);
    start(&c10d::Backend::send, sends, Tag::data, rest);
    start(&c10d::Backend::send, sends, Tag::end, rest);
    for (const auto& work : ends) work->wait();
    start(&c10d::Backend::send, receives, Tag::receipt, rest);
    for (const auto& work : receipts) work->wait();
    for (const auto& work : rest) work->wait();
  }

  /// Starts the transfers, or a mark for each that is long.
  void start(Call call, std::span<const Transfer> transfers, Tag tag, Works& works) {
    constexpr size_t kLongBytes = size_t{1} << 16;
    for (const auto& [peer, bytes] : transfers) {
      if (tag != Tag::data && bytes.size() <= kLongBytes) continue;
      std::vector<at::Tensor> tensors =
          tag == Tag::data ? tensor_over(bytes, at::kByte) : std::vector{at::zeros({1}, at::kByte)};
      works.push_back(std::invoke(call, *backend_, tensors, peer, tag));
    }
  }

  void communicate(const std::function<void()>& operation,
                   RankWatch::Involves involves = RankWatch::Involves::all_ranks) {
    // Hanging up frees the ranks that wait for this one, which would otherwise wait out the timeout.
    watch_.run_among(involves, operation, [this] { backend_.reset(); });
  }

  int rank_;
  int size_;
  c10::intrusive_ptr<c10d::Backend> backend_;
  RankWatch watch_;
};

std::unique_ptr<Group> connect_group(const Ranks& ranks, const std::string& name, double timeout) {
  if (ranks.world_size == 1 && ranks.rank == 0) return std::make_unique<Alone>();
  return std::make_unique<GlooGroup>(ranks, name, timeout);
}

}  // namespace cairn
