#include "repository/hosts/orders.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "repository/layout.h"

namespace cairn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Order, type, stream, name, commit, draft, text, earlier, names, manifest, holders,
                                   receivers, host)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Part, stream, name, commit, damage, files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Condition, is_changed, is_write_protected, users_files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Reply, parts, names, has_prepared_drafts, has_failed, has_it, condition, text)

namespace {

/// Unlike JSON's text, it takes names that are not UTF-8.
std::string as_cbor(const Json& json) {
  std::string text;
  Json::to_cbor(json, text);
  return text;
}

}  // namespace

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

std::string encode_order(const Order& order) { return as_cbor(order); }
Order decode_order(const std::string& text) { return Json::from_cbor(text); }
std::string encode_reply(const Reply& reply) { return as_cbor(reply); }
Reply decode_reply(const std::string& text) { return Json::from_cbor(text); }

}  // namespace cairn
