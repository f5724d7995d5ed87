#pragma once

#include <gtest/gtest.h>

#include <string>

#include "cairn/error.h"

namespace cairn::test {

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
