#include "distributed/gloo_group.h"

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "cairn/rank_watch.h"
#include "group/doubling.h"

namespace cairn {
namespace {

template <typename Element>
std::vector<at::Tensor> tensor_over(std::span<Element> elements, at::ScalarType type) {
  return {at::from_blob(elements.data(), {std::ssize(elements)}, type)};
}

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
    communicate([&] { transfer(sends, receives); });
  }

 private:
  void transfer(std::span<const Transfer> sends, std::span<const Transfer> receives) {
    std::vector<c10::intrusive_ptr<c10d::Work>> works;
    for (const auto& [peer, bytes] : receives) {
      std::vector<at::Tensor> tensors = tensor_over(bytes, at::kByte);
      works.push_back(backend_->recv(tensors, peer, 0));
    }
    for (const auto& [peer, bytes] : sends) {
      std::vector<at::Tensor> tensors = tensor_over(bytes, at::kByte);
      works.push_back(backend_->send(tensors, peer, 0));
    }
    for (const auto& work : works) work->wait();
  }

  void communicate(const std::function<void()>& operation) {
    // Hanging up frees the ranks that wait for this one, which would otherwise wait out the timeout.
    watch_.run(operation, [this] { backend_.reset(); });
  }

  int rank_;
  int size_;
  c10::intrusive_ptr<c10d::Backend> backend_;
  RankWatch watch_;
};

}  // namespace

std::unique_ptr<Group> connect_group(const Ranks& ranks, const std::string& name, double timeout) {
  if (ranks.world_size == 1 && ranks.rank == 0) return std::make_unique<Alone>();
  return std::make_unique<GlooGroup>(ranks, name, timeout);
}

}  // namespace cairn
