// The operations on objects that take one request each, or one for each page. cairn/storage.h says what they mean.
#pragma once

#include "cairn/storage.hpp"
#include "s3/client.h"

namespace cairn::plugin::s3 {

std::optional<Object> read_object(Client& client, const std::string& key, uint64_t offset,
                                  std::span<std::byte> destination);
void list_objects(Client& client, const Listing& listing);
bool put_object(Client& client, const std::string& key, std::span<const std::byte> bytes, const IfVersion& if_version);
void remove_object(Client& client, const std::string& key);

}  // namespace cairn::plugin::s3
