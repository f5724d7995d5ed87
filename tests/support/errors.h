#pragma once

#include <gmock/gmock.h>

#include <string>

#include "cairn/error.h"

namespace cairn::test {

/// Matches a function that throws a cairn::Error of this kind whose message has each of the parts.
template <typename... Parts>
auto Fails(Error::Kind kind, const Parts&... parts) {
  using namespace testing;
  return Throws<Error>(AllOf(Property(&Error::kind, kind), Property(&Error::what, HasSubstr(std::string(parts)))...));
}

/// The message of the usage error that `action` must throw.
template <typename Action>
std::string usage_error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), Error::Kind::usage) << error.what();
    return error.what();
  }
  return "no error";
}

}  // namespace cairn::test
