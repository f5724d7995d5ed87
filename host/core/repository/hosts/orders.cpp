#include "repository/hosts/orders.h"

#include <fmt/format.h>

#include "base/cbor.h"
#include "repository/layout.h"

namespace cairn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, type, stream, name, commit, draft, text, earlier, commits, manifest, files,
                                   scarce, host, most_hosts)

std::string commit_id(const Summary& summary) {
  return fmt::format("{} {} {} {}", summary.job, summary.sequence, summary.name, summary.content);
}

std::string commit_id(const Listed& checkpoint) { return checkpoint.summary ? commit_id(*checkpoint.summary) : ""; }

Order order_about(Order::Type type, const Listed& checkpoint) {
  return {.type = type, .stream = checkpoint.stream(), .name = checkpoint.name(), .commit = commit_id(checkpoint)};
}

Order order_about(Order::Type type, const Location& draft) {
  return {.type = type,
          .stream = draft.path.parent_path().filename(),
          .draft = draft.path.filename().string().substr(kStagingPrefix.size())};
}

std::string encode_order(const Order& order) { return to_cbor(order); }
Order decode_order(const std::string& text) { return from_cbor(text); }

}  // namespace cairn
