// What rank 0 tells the hosts to do with their own disks. Orders pass only between the ranks of one job, so they are no
// stored format.
#pragma once

#include "repository/hosts/replies.h"

namespace cairn {

struct Order {
  enum class Type : uint8_t {
    // One rank on each host does these in all of the host's folders, or only in that of `stream` if that is set.
    // Only where it is not set may `on_error` let a host fail.
    lease,
    check_lease,
    claim,
    require_claim,
    report,
    settle,    ///< commits the prepared drafts whose commits are among `commits`, and deletes the others
    clean_up,  ///< deletes the folders, as far as they hold nothing any more

    // It does these in the folder of `stream`, and only if that has the checkpoint `name` from `commit`.
    send_manifest,  ///< only on `host`, and if that has reported it
    inspect,
    mark,  ///< with `text`
    move_out,
    remove,
    discard,  ///< removes it even if its manifest is damaged
    verify,   ///< against `manifest`, and gives up the files that are not sound

    // And it does these in any case.
    set_alias,  ///< `text`, to `name`
    commit,     ///< the prepared `draft`, as `name`
    abandon,    ///< `draft`

    // Every rank does these. A host's files of `name` are those that it has last reported from any of `commits`.
    check_folders,  ///< that a host's ranks share its folders, and that no other host does
    count_copies,   ///< of the `files` of `name`
    find_room,      ///< names the `most_hosts` hosts that have the least of `name`
    show,           ///< lets the ranks read `name`, or else `draft`
    /// Gives the files of `draft` their copies, or else copies those of `name` to `draft` as `scarce` says. Then each
    /// host puts `manifest` in that draft.
    prepare
  };

  Type type = Type::report;
  std::string stream;
  std::string name;
  std::string commit;  ///< as commit_id() gives it
  std::string draft;   ///< its token
  std::string text;
  std::string earlier;  ///< for `prepare`, the name of a checkpoint that may have some of the same files
  std::vector<std::string> commits;
  std::string manifest;
  FileSizes files;  ///< the manifest's
  std::vector<ScarceFile> scarce;
  int host = 0;
  size_t most_hosts = 0;
};

/// The same for two summaries if they are from one commit.
std::string commit_id(const Summary& summary);
/// Empty if its manifest is damaged.
std::string commit_id(const Listed& checkpoint);

/// An order for the hosts that have this checkpoint, and no other of its name.
Order order_about(Order::Type type, const Listed& checkpoint);
Order order_about(Order::Type type, const Location& draft);

std::string encode_order(const Order& order);
Order decode_order(const std::string& text);

}  // namespace cairn
