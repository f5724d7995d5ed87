#include "distributed/roll_call.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include "base/environment.h"
#include "base/text.h"
#include "distributed/store_calls.h"

namespace cairn {
namespace {

constexpr size_t kNoGroup = SIZE_MAX;
constexpr std::string_view kSilent = "has died, is stopped or cannot be reached";

std::string key_of(std::string_view topic, int rank) { return fmt::format("{}/{}", topic, rank); }

/// The first character is `blames_departure`, and the rest is the text.
std::string encode_verdict(const RollCall::Verdict& verdict) {
  return (verdict.blames_departure ? "1" : "0") + verdict.text;
}

RollCall::Verdict decode_verdict(const std::string& encoded) {
  return {.text = encoded.substr(1), .blames_departure = encoded[0] == '1'};
}

/// Waits until all ranks have answered or time is up, and groups them by their positions.
std::map<int64_t, std::vector<int>> collect_answers(c10d::Store& store, int world_size, std::vector<int>& silent) {
  eventually(RollCall::kRoundSeconds, [&] { return store.add("answered", 0) == world_size; });
  std::map<int, int64_t> answers;
  std::istringstream lines(store.get_to_str("answers"));
  for (int rank = 0; lines >> rank;) lines >> answers[rank];
  std::map<int64_t, std::vector<int>> by_position;
  for (int rank = 0; rank < world_size; ++rank) {
    (answers.contains(rank) ? by_position[answers[rank]] : silent).push_back(rank);
  }
  return by_position;
}

}  // namespace

RollCall::RollCall(const Ranks& ranks) : rank_(ranks.rank), world_size_(ranks.world_size), store_(ranks.store) {
  // The same ranks may hold another roll call on this store later, so each has a number.
  const std::string prefix = fmt::format("cairn/roll-call/{}", store_->add(key_of("cairn/roll-calls", rank_), 1));
  calling_ = c10::make_intrusive<c10d::PrefixStore>(prefix, store_->clone());
  attending_ = calling_->clone();
  attending_->set(key_of("host", rank_), host_name());
}

void RollCall::call_about(size_t group, const std::string& reason) const {
  calling_->compareSet("call", std::string(), fmt::format("{} {} {}", rank_, group, reason));
}

void RollCall::call_to_leave(const std::string& reason) const { call_about(kNoGroup, reason); }

void RollCall::await_call() const {
  // This is about the longest wait that the store accepts. If a wait ends because the store is gone, check() throws.
  constexpr std::chrono::hours kLongestWait{24 * 20};
  while (!attending_->check({"call"})) {
    try {
      attending_->wait({"call"}, kLongestWait);
    } catch (const c10::DistStoreError&) {
      continue;
    }
  }
}

RollCall::Verdict RollCall::attend(const std::function<int64_t(size_t)>& position_in) const {
  await_call();
  c10d::Store& store = *attending_;
  int caller = 0;
  size_t group = 0;
  std::string reason;
  std::istringstream call(store.get_to_str("call"));
  std::getline(call >> caller >> group >> std::ws, reason, '\0');

  const std::string answer = fmt::format("{} {}\n", rank_, position_in(group));
  store.append("answers", {answer.begin(), answer.end()});
  store.add("answered", 1);

  if (caller == rank_) store.set("verdict", encode_verdict(judge(reason)));
  const bool judged = eventually(2 * kRoundSeconds, [&] { return store.check({"verdict"}); });
  Verdict verdict =
      judged ? decode_verdict(store.get_to_str("verdict")) : Verdict{fmt::format("{} {}", name({caller}), kSilent)};
  verdict.is_failure = reason != kHasLeft;
  store.add("heard", 1);
  if (rank_ == 0) eventually(kRoundSeconds, [&] { return store.add("heard", 0) >= store.add("answered", 0); });
  return verdict;
}

RollCall::Verdict RollCall::judge(const std::string& reason) const {
  std::vector<int> silent;
  const auto by_position = collect_answers(*attending_, world_size_, silent);
  // Silent ranks come before the caller's own failure, which may only mean that it lost them in an unwatched group.
  if (!silent.empty()) return {fmt::format("{} {}", name(silent), kSilent)};
  const auto& [lowest, last] = *by_position.begin();
  if (lowest == kLeft) return {.text = fmt::format("{} {}", name(last), kHasLeft), .blames_departure = true};
  if (!reason.empty())
    return {.text = fmt::format("{} {}", name({rank_}), reason), .blames_departure = reason == kHasLeft};
  if (by_position.size() == 1 || lowest % kPerOperation == kInTransfer) return {};
  return {name(last) +
          " is running, but has kept the others waiting for too long. Find what holds it up, or raise run.timeout"};
}

std::string RollCall::name(const std::vector<int>& ranks) const {
  std::vector<std::string> names;
  for (const int rank : ranks) {
    const std::string key = key_of("host", rank);
    names.push_back(fmt::format("rank {} ({})", rank,
                                attending_->check({key}) ? "on " + attending_->get_to_str(key) : "not seen yet"));
  }
  return (names.size() > 1 ? "each of " : "") + join_some(names);
}

}  // namespace cairn
