#include "s3/objects.h"

#include <algorithm>
#include <charconv>

#include "s3/xml.h"

namespace cairn::plugin::s3 {
namespace {

constexpr int kNotFound = 404;
constexpr int kPreconditionFailed = 412;
constexpr int kRangeNotSatisfiable = 416;

bool has_version(const Reply& reply) { return !reply.header("etag").empty(); }

/// Nothing unless the headers describe an object.
std::optional<Object> object_in(const Reply& reply) {
  const std::string range = reply.header("content-range");  // "bytes 0-9/SIZE"
  const std::string size = range.empty() ? reply.header("content-length") : range.substr(range.rfind('/') + 1);
  Object object{.version = reply.header("etag")};
  const bool has_size = std::from_chars(size.data(), size.data() + size.size(), object.bytes).ec == std::errc();
  return has_size && has_version(reply) ? std::optional(object) : std::nullopt;
}

Reply get_range(Client& client, const std::string& key, uint64_t offset, std::span<std::byte> destination) {
  const std::string range = "bytes=" + std::to_string(offset) + "-" + std::to_string(offset + destination.size() - 1);
  const auto is_whole = [&](const Reply& reply) {
    const std::optional<Object> object = object_in(reply);
    return object && reply.received == std::min<uint64_t>(destination.size(), object->bytes - offset);
  };
  return client.send({"GetObject", "GET", key, {}, {{"Range", range}}, {}, destination, is_whole});
}

std::optional<Object> look_at(Client& client, const std::string& key) {
  const Request head{"HeadObject", "HEAD", key, {},
                     {},           {},     {},  [](const Reply& it) { return object_in(it).has_value(); }};
  Reply reply = client.send(head);
  if (!reply.succeeded() && reply.status != kNotFound && !may_pass(reply)) {
    // The reply to a HEAD has no body to say what is wrong. If it was the credentials, this renews them too.
    std::byte first{};
    const Reply again = get_range(client, key, 0, {&first, 1});
    reply = again.status == kRangeNotSatisfiable ? client.send(head) : again;
  }
  if (reply.status == kNotFound && reply.code != "NoSuchBucket") return std::nullopt;
  client.require_success(reply);
  return object_in(reply);
}

}  // namespace

std::optional<Object> read_object(Client& client, const std::string& key, uint64_t offset,
                                  std::span<std::byte> destination) {
  if (destination.empty()) return look_at(client, key);
  const Reply reply = get_range(client, key, offset, destination);
  if (reply.code == "NoSuchKey") return std::nullopt;
  if (reply.status == kRangeNotSatisfiable) {
    std::optional<Object> object = look_at(client, key);
    if (!object || object->bytes <= offset) return object;
  }
  client.require_success(reply);
  return object_in(reply);
}

void list_objects(Client& client, const Listing& listing) {
  constexpr uint64_t kKeysInAPage = 1000;
  Fields query{{"list-type", "2"}, {"prefix", listing.prefix()}};
  if (!listing.recursive()) query.emplace_back("delimiter", "/");
  if (listing.wanted() > 0) query.emplace_back("max-keys", std::to_string(std::min(listing.wanted(), kKeysInAPage)));
  std::optional<ObjectPage> page;
  uint64_t count = 0;
  do {
    Request request{"ListObjectsV2", "GET", "", query};
    if (page) request.query.emplace_back("continuation-token", page->next_token);
    request.is_whole = [&](const Reply& reply) { return (page = parse_objects(reply.body)).has_value(); };
    client.require_success(client.send(request));
    for (const auto& [key, object] : page->objects) listing.add(key, object);
    for (const std::string& folder : page->folders) listing.add_folder(folder);
    count += page->objects.size() + page->folders.size();
  } while (!page->next_token.empty() && (listing.wanted() == 0 || count < listing.wanted()));
}

bool put_object(Client& client, const std::string& key, std::span<const std::byte> bytes, const IfVersion& if_version) {
  Request request{"PutObject", "PUT", key, {}, {}, bytes, {}, has_version};
  if (if_version && if_version->empty()) {
    request.headers = {{"If-None-Match", "*"}};
  } else if (if_version) {
    // MinIO takes If-Match to hold where there is no object.
    if (!look_at(client, key)) return false;
    request.headers = {{"If-Match", *if_version}};
  }
  const Reply reply = client.send(request);
  if (if_version && (reply.status == kPreconditionFailed || reply.code == "NoSuchKey")) return false;
  client.require_success(reply);
  return true;
}

void remove_object(Client& client, const std::string& key) {
  const Reply reply = client.send({"DeleteObject", "DELETE", key});
  if (reply.code != "NoSuchKey") client.require_success(reply);
}

}  // namespace cairn::plugin::s3
