// What rank 0 tells the hosts to do with their own disks, and what they answer. These pass only between the ranks of
// one job, so they are no stored format.
#pragma once

#include "policy/placement.h"
#include "repository/repository.h"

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
    settle,    ///< commits the prepared drafts whose commits are among `names`, and deletes the others
    clean_up,  ///< deletes the folders, as far as they hold nothing any more

    // It does these in the folder of `stream`, and only if that has the checkpoint `name` from `commit`.
    send_manifest,  ///< only on `host`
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

    // Every rank does these.
    check_folders,  ///< that a host's ranks share its folders, and that no other host does
    show,           ///< lets them read `name`, or else `draft`, whose files `holders` have
    prepare         ///< copies from there to `draft` on `receivers`, and then each host puts `manifest` in that draft
  };

  Type type = Type::report;
  std::string stream;
  std::string name;
  std::string commit;  ///< as commit_id() gives it
  std::string draft;   ///< its token
  std::string text;
  std::string earlier;  ///< for `prepare`, the name of a checkpoint that may have some of the same files
  std::vector<std::string> names;
  std::string manifest;
  std::vector<Holders> holders;    ///< for each of the manifest's files
  std::vector<Holders> receivers;  ///< the same
  int host = 0;
};

/// What one host has of a checkpoint.
struct Part {
  std::string stream;
  std::string name;
  std::string commit;  ///< empty if the host's manifest is damaged
  std::string damage;
  std::vector<std::pair<std::string, uint64_t>> files;  ///< names and sizes
};

struct Reply {
  std::vector<Part> parts;
  std::vector<std::string> names;  ///< all that are taken, as STREAM/NAME
  bool has_prepared_drafts = false;
  bool has_failed = false;  ///< and `on_error` lets the job go on
  bool has_it = false;      ///< the checkpoint that the order is about
  Condition condition;
  std::string text;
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
std::string encode_reply(const Reply& reply);
Reply decode_reply(const std::string& text);

}  // namespace cairn
