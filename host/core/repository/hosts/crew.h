#pragma once

#include <algorithm>
#include <deque>

#include "group/host_map.h"
#include "repository/hosts/copy_plan.h"
#include "repository/hosts/file_directory.h"
#include "repository/hosts/host_folder.h"
#include "store/spread_store.h"

namespace cairn {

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
  /// For rank 0, within lead(). Gives the hosts' reply, or throws once all have finished if any has failed.
  Reply order(const Order& order);

  /// Has every rank write its files of a draft. The large ones are sent meanwhile to the ranks that were chosen for
  /// them when the stream's last draft was prepared. Collective.
  void write_and_send(const std::string& stream, const Path& draft, const WriteFiles& write);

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

  /// The copies that have reached this rank while a draft was written.
  struct Arrived {
    Path draft;
    std::vector<FileRecord> files;
  };

  Reply carry_out(const Order& order);
  void on_this_host(const std::function<void()>& work) const;
  void check_folders() const;
  Path source_of(const Order& order) const;
  FileSizes files_here(const Order& order) const;
  FileDirectory make_directory(const Order& order, const FileSizes& files) const;
  Reply find_room(const Order& order) const;
  std::vector<FileRecord> files_of_manifest(const Order& order) const;
  void show(const Order& order);
  Reply prepare(const Order& order);
  CopyPlan plan_for(const Order& order, const std::vector<FileRecord>& files);

  Group& group_;
  const HostMap& hosts_;
  Store& disk_;
  double timeout_;
  std::vector<Stream> streams_;
  HostRecord record_;
  std::map<std::string, Root> roots_;  ///< by stream
  SpreadStore store_;
  std::map<std::string, CopyPlan> next_plans_;  ///< by stream, and the same on every rank
  Arrived arrived_;
  std::deque<HostFolder> folders_;  ///< on each host's first rank
};

}  // namespace cairn
