// Reading from another rank's disk. The group is the only transport, so no rank listens: while any may want to read,
// all take part in rounds, in which they pass on requests and then the bytes that are ready.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>

#include "base/json.h"
#include "base/thread_pool.h"
#include "cairn/error.h"
#include "group/letters.h"
#include "store/blocks.h"
#include "store/store.h"

namespace cairn {

class RemoteReads {
 public:
  /// Opens a file of this host's, by the path that another rank has for it. For any thread.
  using OpenHere = std::function<std::unique_ptr<File>(const Path&)>;

  /// Gives the rank from which `asker` should read a file, or throws. It must be brief.
  using Refer = std::function<int(const Path&, int asker)>;

  RemoteReads(Group& group, double timeout, OpenHere open_here, Refer refer = {})
      : group_(group), timeout_(timeout), open_here_(std::move(open_here)), refer_(std::move(refer)) {}

  /// Runs `work` on this thread, while another answers the other ranks, until theirs has ended too. Meanwhile nothing
  /// else may use the group. It throws what this rank's `work` has thrown. Collective.
  void serve_during(const std::function<void()>& work);

  /// Fills `bytes` from the file that `rank` has, or throws. For any thread, within serve_during().
  void read(int rank, const Path& path, uint64_t offset, std::span<std::byte> bytes);
  /// Gives the answer of that rank's Refer, or throws. For any thread, within serve_during().
  int ask_who_has(int rank, const Path& path);

 private:
  /// A request of this rank's. It lives in the frame of the call that waits for it.
  struct Wanted {
    std::span<std::byte> bytes;
    bool is_done = false;
    std::optional<Error> failure;
    int referred_to = 0;
  };

  /// A read of another rank's.
  struct Asked {
    int peer = 0;
    uint64_t id = 0;
    Path path;
    uint64_t offset = 0;
    uint64_t count = 0;
    std::shared_ptr<Pages> buffer;
    std::span<std::byte> bytes;
    std::optional<Error> failure;
  };

  Wanted request(int rank, Json letter, std::span<std::byte> bytes);
  Json referral(const Path& path, int asker) const;
  void take_part_in_rounds();
  void wait_for_news(double idle_seconds);
  void deliver(std::vector<Letter> letters, const std::list<Asked>& answered, uint64_t& flags);
  void start_disk_reads();
  void read_from_disk(Asked& asked) const;
  void end_rounds(const Error& reason);

  Group& group_;
  double timeout_;
  OpenHere open_here_;
  Refer refer_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_working_ = false;
  /// Why nothing can be read just now.
  std::optional<Error> closed_{std::in_place, Error::Kind::failed, "the other hosts are not serving their files"};
  uint64_t last_id_ = 0;
  std::vector<Letter> unsent_;
  std::map<uint64_t, Wanted*> wanted_;
  std::list<Asked> waiting_;  ///< for a buffer
  std::list<Asked> reading_;
  std::list<Asked> ready_;
  /// Of its own, since the shared ones may all be waiting for other ranks.
  ThreadPool disk_threads_{4, ThreadPool::Urgency::urgent};
};

}  // namespace cairn
