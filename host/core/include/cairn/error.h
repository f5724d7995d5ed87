#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace cairn {

/// What Cairn throws. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
 public:
  enum class Kind : uint8_t {
    failed,    ///< anything not named below
    usage,     ///< a config, argument or call that must change
    mismatch,  ///< a sound checkpoint that does not fit what is tracked
    damaged,   ///< stored bytes are not what was written
    io,        ///< storage failed; the same call may work later
    cancelled  ///< a save was given up
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace cairn
