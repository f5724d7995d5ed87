// The documents that an S3 server answers with. Each function gives nothing for text that is no such document.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "cairn/storage.hpp"

namespace cairn::plugin::s3 {

struct ServerError {
  std::string code;
  std::string message;
};
std::optional<ServerError> parse_error(const std::string& text);

struct ObjectPage {
  std::vector<std::pair<std::string, Object>> objects;
  std::vector<std::string> folders;
  std::string next_token;  ///< empty on the last page
};
std::optional<ObjectPage> parse_objects(const std::string& text);

struct UploadName {
  std::string key;
  std::string id;
};
struct UploadPage {
  std::vector<UploadName> uploads;
  std::optional<UploadName> next;  ///< where the next page starts, if there is one
};
std::optional<UploadPage> parse_uploads(const std::string& text);

}  // namespace cairn::plugin::s3
