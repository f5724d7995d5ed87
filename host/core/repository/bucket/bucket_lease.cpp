#include "repository/bucket/bucket_lease.h"

#include <unistd.h>

#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/activity.h"
#include "base/checksum.h"
#include "base/clock.h"
#include "base/fail.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "manifest/sealed.h"
#include "manifest/verify.h"

namespace cairn {
namespace {

constexpr int kLeaseFormat = 1;

std::string describe_this_process() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return fmt::format("process {} on {}", getpid(), printable(host.data()));
}

}  // namespace

BucketLease::BucketLease(Bucket& bucket, Path url, Ending ending)
    : bucket_(bucket), url_(std::move(url)), ending_(ending), id_(unique_token()) {}

BucketLease::~BucketLease() {
  if (!renewer_.joinable()) return;
  dismissed_.set_value();
  renewer_.join();
  try {
    if (ending_ == Ending::released) {
      renew(true);
    } else if (read().holder == id_) {
      bucket_.remove(url_);
    }
  } catch (const std::exception& error) {
    log::debug("{}", error.what());  // the next to come only has to wait
  }
}

std::string BucketLease::text(bool is_released) {
  return seal(kLeaseFormat, {{"url", Json(url_.string()).dump()},
                             {"holder", Json(id_).dump()},
                             {"process", Json(describe_this_process()).dump()},
                             {"renewals", std::to_string(renewals_++)},
                             {"released", Json(is_released).dump()}});
}

BucketLease::State BucketLease::read() {
  State state;
  try {
    read_twice_if_damaged([&] {
      const std::optional<Bucket::Text> found = bucket_.get(url_, kDirectAlignment * 4);
      if (!found) return;
      unseal(found->text, url_, kLeaseFormat, [&](std::string_view /*members*/) {
        const Json json = parse_json(found->text);
        // One that was copied here along with its run holds only the original.
        const bool is_free = json.at("released").get<bool>() || json.at("url") != url_.string();
        state = {json.at("holder"), json.at("process"), is_free, found->version};
      });
    });
  } catch (const Error& error) {
    if (error.kind() != Kind::damaged) throw;
    fail(Kind::io, "{}. Delete it, once you are sure that no other job is running there.", error.what());
  }
  return state;
}

BucketLease::State BucketLease::watch(double patience) {
  constexpr std::chrono::milliseconds kPause(250);
  State state = read();
  const double start = steady_seconds();
  double unchanged_since = start;
  for (bool has_told = false; !state.is_free;) {
    std::this_thread::sleep_for(kPause);
    ++activity();  // this wait is no part of run.timeout
    const double asked = steady_seconds();
    const std::string version = std::exchange(state, read()).version;
    if (state.version != version) {
      if (asked - start >= patience) break;
      unchanged_since = steady_seconds();
    } else if (asked - unchanged_since >= kStandstillSeconds) {
      state.is_free = true;
    } else if (asked - unchanged_since > 2 * kRenewalSeconds && !std::exchange(has_told, true)) {
      log::info("waiting up to {} s, to be sure that {} no longer uses {}", kStandstillSeconds, state.process,
                url_.parent_path().string());
    }
  }
  return state;
}

std::optional<std::string> BucketLease::check_free(double patience) {
  const State state = watch(patience);
  return state.is_free ? std::nullopt : std::optional(state.process);
}

std::optional<std::string> BucketLease::take(double patience) {
  constexpr int kMostRaces = 5;
  for (int race = 0; race < kMostRaces; ++race) {
    const State state = watch(patience);
    if (!state.is_free) return state.process;
    if (!bucket_.write_own(url_, text(false), state.version)) continue;
    renewer_ = std::thread([this, dismissed = dismissed_.get_future()] { keep_renewing(dismissed); });
    return std::nullopt;
  }
  fail(Kind::io, "cannot write {}: the server refuses each conditional write", url_.string());
}

/// Whether the write wins does not matter, since the next read tells. Someone who tidies a run's lease away must not
/// end the run, so that is made again. One that its holders remove may have had another holder meanwhile.
void BucketLease::renew(bool is_released) {
  const State state = read();
  const bool is_made_again = state.version.empty() && ending_ == Ending::released;
  if (!is_made_again && state.holder != id_) is_lost_ = true;
  if (!is_lost_) bucket_.write(url_, text(is_released), state.version);
}

void BucketLease::keep_renewing(const std::future<void>& dismissed) {
  while (!is_lost_ && dismissed.wait_for(std::chrono::duration<double>(kRenewalSeconds)) != std::future_status::ready) {
    try {
      renew(false);
    } catch (const std::exception& error) {
      log::debug("{}", error.what());
    }
  }
}

bool BucketLease::is_still_held() {
  if (is_lost_) return false;
  State state = read();
  if (state.version.empty()) {
    renew(false);
    state = read();
  }
  if (state.holder != id_) is_lost_ = true;
  return !is_lost_;
}

}  // namespace cairn
