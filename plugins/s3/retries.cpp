#include "s3/retries.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>
#include <thread>

namespace cairn::plugin::s3 {
namespace {

constexpr uint32_t kFirstPauseMilliseconds = 200;
constexpr uint32_t kLongestPauseSeconds = 20;

int give_token(aws_retry_strategy* strategy, const aws_byte_cursor* /*partition*/,
               aws_retry_strategy_on_retry_token_acquired_fn* on_acquired, void* user, uint64_t /*timeout*/) {
  auto* const token = new aws_retry_token{.allocator = strategy->allocator, .retry_strategy = strategy};
  aws_atomic_init_int(&token->ref_count, 1);
  on_acquired(strategy, AWS_ERROR_SUCCESS, token, user);
  return AWS_OP_SUCCESS;
}

int refuse_retry(aws_retry_token* /*token*/, aws_retry_error_type /*type*/,
                 aws_retry_strategy_on_retry_ready_fn* /*on_ready*/, void* /*user*/) {
  return aws_raise_error(AWS_IO_MAX_RETRIES_EXCEEDED);
}

}  // namespace

Ref<aws_retry_strategy> retry_with_backoff(uint32_t attempts) {
  const aws_exponential_backoff_retry_options backoff{.el_group = bootstrap()->event_loop_group,
                                                      .max_retries = std::clamp(attempts - 1, 1U, 63U),
                                                      .backoff_scale_factor_ms = kFirstPauseMilliseconds,
                                                      .max_backoff_secs = kLongestPauseSeconds};
  return own(aws_retry_strategy_new_exponential_backoff(allocator(), &backoff), aws_retry_strategy_release, "retries");
}

Ref<aws_retry_strategy> never_retry() {
  static aws_retry_strategy_vtable functions{
      .destroy = [](aws_retry_strategy* strategy) { delete strategy; },
      .acquire_token = give_token,
      .schedule_retry = refuse_retry,
      .record_success = [](aws_retry_token* /*token*/) { return AWS_OP_SUCCESS; },
      .release_token = [](aws_retry_token* token) { delete token; }};
  auto* const strategy = new aws_retry_strategy{.allocator = allocator(), .vtable = &functions};
  aws_atomic_init_int(&strategy->ref_count, 1);
  return {strategy, aws_retry_strategy_release};
}

void pause_after(uint32_t attempt) {
  const double longest = std::min<double>(kLongestPauseSeconds, std::exp2(attempt - 1) * kFirstPauseMilliseconds / 1e3);
  // At random, so that ranks which failed together do not come back together.
  std::random_device random;
  std::this_thread::sleep_for(
      std::chrono::duration<double>(std::uniform_real_distribution(0.5, 1.0)(random) * longest));
}

}  // namespace cairn::plugin::s3
