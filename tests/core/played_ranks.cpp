#include "core/played_ranks.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <utility>

#include "group/doubling.h"

namespace cairn {
namespace {

struct Stage {
  const std::function<void(Group&)>& body;
  int ranks;
  ucontext_t scheduler{};
  /// By sender and receiver. Those of one pair stay in their order.
  std::multimap<std::pair<int, int>, std::vector<std::byte>> messages;
};

/// It has a stack of its own, and gives up its turn when it must wait for a message.
class PlayedRank final : public Group {
 public:
  PlayedRank(Stage& stage, int rank) : stage_(stage), rank_(rank) {
    getcontext(&context_);
    context_.uc_stack = {.ss_sp = stack_.get(), .ss_size = sizeof(Stack)};
    context_.uc_link = &stage.scheduler;
    makecontext(&context_, begin, 0);
  }

  int rank() const override { return rank_; }
  int size() const override { return stage_.ranks; }
  uint64_t traffic() const { return traffic_; }

  void sum(std::span<uint64_t> words) override {
    sum_by_doubling(rank_, size(), words, std::bind_front(&Group::exchange, this));
  }

  void broadcast(std::span<std::byte> bytes, int root) override {
    broadcast_by_doubling(rank_, size(), bytes, root, std::bind_front(&Group::exchange, this));
  }

  void exchange(std::span<const Transfer> sends, std::span<const Transfer> receives) override {
    for (const auto& [peer, bytes] : sends) {
      stage_.messages.emplace(std::pair(rank_, peer), std::vector(bytes.begin(), bytes.end()));
      traffic_ += bytes.size();
    }
    for (const auto& [peer, bytes] : receives) {
      while (!stage_.messages.contains({peer, rank_})) swapcontext(&context_, &stage_.scheduler);
      std::ranges::copy(stage_.messages.extract(stage_.messages.lower_bound({peer, rank_})).mapped(), bytes.begin());
      traffic_ += bytes.size();
    }
  }

  /// Gives whether it has more to do.
  bool take_turn() {
    current() = this;
    if (!is_done_) swapcontext(&stage_.scheduler, &context_);
    return !is_done_;
  }

 private:
  using Stack = std::array<std::byte, size_t{64} << 10>;

  /// makecontext can pass no pointer.
  static PlayedRank*& current() {
    static PlayedRank* rank = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
    return rank;
  }

  static void begin() {
    PlayedRank& rank = *current();
    rank.stage_.body(rank);
    rank.is_done_ = true;
  }

  Stage& stage_;
  int rank_;
  std::unique_ptr<Stack> stack_ = std::make_unique_for_overwrite<Stack>();
  ucontext_t context_{};
  bool is_done_ = false;
  uint64_t traffic_ = 0;
};

}  // namespace

uint64_t play_ranks(int ranks, const std::function<void(Group&)>& body) {
  Stage stage{body, ranks};
  std::deque<PlayedRank> played;
  for (int rank = 0; rank < ranks; ++rank) played.emplace_back(stage, rank);
  for (bool goes_on = true; std::exchange(goes_on, false);) {
    for (PlayedRank& rank : played) goes_on = rank.take_turn() || goes_on;
  }
  return std::ranges::max_element(played, {}, &PlayedRank::traffic)->traffic();
}

}  // namespace cairn
