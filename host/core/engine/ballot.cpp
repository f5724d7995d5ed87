#include "engine/ballot.h"

#include <algorithm>

#include "base/fail.h"
#include "engine/signals.h"

namespace cairn {

Ballot vote(Group& group, const Ballot& mine) {
  // The first three words count the ranks in each kind of call.
  enum : uint8_t {
    kFailed = 3,
    kStop,
    kFinished,
    kEndsEpoch,
    kEndsEpisode,
    kSignals,
    kDue = kSignals + kStopSignals.size()
  };
  std::vector<uint64_t> words(kDue + mine.due.size());
  words[static_cast<size_t>(mine.call)] = 1;
  words[kFailed] = mine.failed;
  words[kStop] = mine.stop;
  words[kFinished] = mine.finished;
  for (size_t i = 0; i < kStopSignals.size(); ++i) words[kSignals + i] = mine.signal == kStopSignals[i];
  if (group.leads()) {
    words[kEndsEpoch] = mine.ends_epoch;
    words[kEndsEpisode] = mine.ends_episode;
    std::ranges::copy(mine.due, words.begin() + kDue);
  }

  group.sum(words);

  if (words[static_cast<size_t>(mine.call)] != static_cast<uint64_t>(group.size())) {
    fail(Kind::usage,
         "the ranks are in different calls: {} in end_step(), {} in save() and {} in finish(). Every rank "
         "must make the same calls.",
         words[0], words[1], words[2]);
  }
  Ballot outcome{.call = mine.call,
                 .failed = words[kFailed] > 0,
                 .stop = words[kStop] > 0,
                 .finished = words[kFinished] > 0,
                 .ends_epoch = words[kEndsEpoch] > 0,
                 .ends_episode = words[kEndsEpisode] > 0};
  // A run that has finished is not to be started again, whatever signal came with its last step.
  for (size_t i = 0; i < kStopSignals.size() && !outcome.finished; ++i) {
    if (words[kSignals + i] > 0) outcome.signal = kStopSignals[i];
  }
  outcome.due.assign(words.begin() + kDue, words.end());
  return outcome;
}

}  // namespace cairn
