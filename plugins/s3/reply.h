// What came of a request, and what that means for the user.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "s3/settings.h"

namespace cairn::plugin::s3 {

struct Reply {
  int error = 0;                               ///< the runtime's, which it also gives for a status that is not 2xx
  int status = 0;                              ///< 0 if the runtime has kept none
  std::map<std::string, std::string> headers;  ///< by their names in lower case
  std::string body;
  uint64_t received = 0;  ///< the bytes that went to a destination, and so are not in `body`
  std::string code;       ///< from an error's body, as in "NoSuchKey"
  std::string message;

  bool succeeded() const { return error == 0; }
  std::string header(const std::string& name) const;
};

/// Whether the same request may well succeed in a moment.
bool may_pass(const Reply& reply);
/// Whether the server does not take the credentials, as opposed to what they were used for.
bool refuses_credentials(const Reply& reply);
/// Whether the server is there, and has trouble of its own.
bool is_busy(const Reply& reply);

// These two quote no part of a reply that may repeat the credentials.

std::string what_happened(const Reply& reply);
/// The cause of a failure, and the remedy.
std::string explain(const Reply& reply, const Settings& settings, bool has_answered_before);

}  // namespace cairn::plugin::s3
