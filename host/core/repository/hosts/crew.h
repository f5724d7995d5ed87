#pragma once

#include <algorithm>
#include <deque>

#include "group/host_map.h"
#include "repository/hosts/host_folder.h"
#include "store/spread_store.h"

namespace cairn {

/// For the file at this index of a manifest. Its readers ask different holders, and different ranks there.
int rank_to_ask(const HostMap& hosts, const Holders& holders, int reader, size_t file);

/// The ranks of a job, as they work on their hosts' own disks. Rank 0 decides, and gives orders that all carry out.
/// Every rank has one. Apart from store() and folder_of(), it is for one thread at a time, and no other may use the
/// group meanwhile.
class Crew {
 public:
  /// It serves the streams of `config` that are local, in folders named `run_id`. It touches no disk. Collective.
  Crew(Group& group, const HostMap& hosts, Store& disk, const Config& config, const std::string& run_id,
       double patience);

  const HostMap& hosts() const { return hosts_; }
  const std::vector<Stream>& streams() const { return streams_; }
  const Stream& stream(const std::string& id) const { return *std::ranges::find(streams_, id, &Stream::id); }
  Store& store() { return store_; }
  /// A stream's folder in store().
  Path folder_of(const std::string& stream) const { return roots_.at(stream).on_first_host / stream; }

  /// Runs `work` on rank 0, which may give orders there, while the other ranks follow. Between two orders it must be
  /// brief. Its failure is thrown on every rank. Collective.
  void lead(const std::function<void()>& work);
  /// For rank 0, within lead(). Gives each host's reply, or throws once all have finished if any has failed.
  std::vector<Reply> order(const Order& order);

  /// Runs `work` on every rank, where it can read all of what the last order has shown. It must not use this crew's
  /// group, and its failure is thrown on this rank alone. Collective.
  void serve_during(const std::function<void()>& work) { store_.remote().serve_during(work); }
  /// The same, but a failure is thrown on every rank, and work that is stuck ends the process.
  void read_together(const std::function<void()>& work);

 private:
  struct Root {
    Path on_first_host;
    Path here;
  };

  std::vector<Reply> carry_out(const Order& order);
  void on_this_host(const std::function<void()>& work) const;
  void check_folders() const;
  Path source_of(const Order& order) const;
  Manifest show(const Order& order);
  void prepare(const Order& order);

  Group& group_;
  const HostMap& hosts_;
  Store& disk_;
  double timeout_;
  std::vector<Stream> streams_;
  HostRecord record_;
  std::map<std::string, Root> roots_;  ///< by stream
  SpreadStore store_;
  std::deque<HostFolder> folders_;  ///< on each host's first rank
};

}  // namespace cairn
