// The examples' arguments and exit statuses.
#pragma once

#include <cairn/error.h>

#include <charconv>
#include <cstdio>
#include <string>
#include <vector>

namespace example {

using Arguments = std::vector<std::string>;

[[noreturn]] inline void refuse(const std::string& message) { throw cairn::Error(cairn::Error::Kind::usage, message); }

/// `name` is what the usage line calls the argument.
inline int positive_number(const std::string& name, const std::string& text) {
  const char* const end = text.data() + text.size();
  int number = 0;
  if (std::from_chars(text.data(), end, number).ptr != end || number < 1) {
    refuse(name + " must be a positive number, not '" + text + "'");
  }
  return number;
}

/// Runs `program`, and turns what it throws into a message and status 1, or 2 for bad usage.
inline int run(int (*program)(const Arguments&), int argc, char** argv) {
  // Otherwise a job that is killed would lose the lines that it had printed into a pipe or file.
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  try {
    return program({argv + 1, argv + argc});
  } catch (const cairn::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return error.kind() == cairn::Error::Kind::usage ? 2 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

}  // namespace example
