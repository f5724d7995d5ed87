#pragma once

#include <set>

#include "base/warn_once.h"
#include "manifest/host_record.h"
#include "repository/hosts/orders.h"

namespace cairn {

class FileSystem;

/// LOCAL_DIR/RUN_ID on one host, as the first of the host's ranks looks after it. It is laid out as a run folder is,
/// but each checkpoint in it has only some of its files.
class HostFolder {
 public:
  /// `config` has just the streams that lie here, and `host` is this host's number. Making one touches nothing.
  HostFolder(FileSystem& disk, Config config, Path path, int host, HostRecord record, double patience);
  HostFolder(const HostFolder&) = delete;
  HostFolder& operator=(const HostFolder&) = delete;

  bool has_stream(const std::string& stream) const;

  /// Adds the answer to `reply`.
  void carry_out(const Order& order, Reply& reply);
  /// This host's files of the checkpoint that the order is about, as it has last reported them.
  FileSizes reported_files(const Order& order) const;
  /// `files` are those that the draft must have.
  void prepare(const Order& order, const std::vector<FileRecord>& files);

 private:
  void open();
  bool may_go_on_after(const Order& order, const Error& error) const;
  void carry_out_in_folder(const Order& order, Reply& reply);
  void carry_out_on_part(const Order& order, Reply& reply);
  void lease(const Order& order);
  void claim_if_wanted();
  void report(Reply& reply);
  bool has_reported(const Order& order) const;
  void settle(const std::vector<std::string>& commits);
  void commit(const Path& prepared, const Path& destination);
  void give_up_bad_files(const Path& part, const std::string& manifest);
  void clean_up();
  std::vector<Path> stream_folders() const;

  FileSystem& disk_;
  Config config_;
  Path path_;
  int host_;
  HostRecord record_;
  double patience_;
  std::unique_ptr<Repository> folder_;
  bool is_leased_ = false;
  bool wants_claim_ = false;
  bool has_claim_ = false;
  std::vector<std::pair<Part, FileSizes>> reported_;
  std::set<Path> bad_files_;  ///< those that are still there, and are not reported
  WarnOnce warn_once_;
};

}  // namespace cairn
