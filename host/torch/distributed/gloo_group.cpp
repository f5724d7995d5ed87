#include "distributed/gloo_group.h"

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "base/fail.h"
#include "base/text.h"

namespace cairn {
namespace {

template <typename Element>
std::vector<at::Tensor> tensor_over(std::span<Element> elements, at::ScalarType type) {
  return {at::from_blob(elements.data(), {std::ssize(elements)}, type)};
}

class GlooGroup final : public Group {
 public:
  explicit GlooGroup(c10::intrusive_ptr<c10d::Backend> backend) : backend_(std::move(backend)) {}

  int rank() const override { return backend_->getRank(); }
  int size() const override { return backend_->getSize(); }

  void sum(std::span<uint64_t> words) override {
    if (words.empty()) return;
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
    communicate([&] {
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
    });
  }

 private:
  template <typename Operation>
  void communicate(Operation operation) {
    // After a failure the ranks are out of step, and another operation could only wait out the timeout.
    if (lost_) throw Error(*lost_);
    try {
      operation();
    } catch (const std::exception& error) {
      lost_.emplace(Kind::failed, "rank " + std::to_string(rank()) +
                                      " lost contact with another rank: " + split(error.what(), '\n').front());
      throw Error(*lost_);
    }
  }

  c10::intrusive_ptr<c10d::Backend> backend_;
  std::optional<Error> lost_;
};

}  // namespace

std::unique_ptr<Group> connect_group(const Ranks& ranks, const std::string& name, double timeout) {
  if (ranks.world_size == 1 && ranks.rank == 0) return std::make_unique<Alone>();
  return std::make_unique<GlooGroup>(connect_gloo(ranks, name, timeout));
}

}  // namespace cairn
