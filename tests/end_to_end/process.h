// Real programs under test.
#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

namespace cairn::test {

using Command = std::vector<std::string>;

struct Outcome {
  int status = 0;  ///< as a shell gives it: 128 and the number of a signal that killed the program
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// A pseudo-terminal in place of the pipes. All that is written to it goes to Outcome::err.
struct Terminal {
  int columns = 0;
};

/// A running program, which leads a process group of its own as a shell's job does. The group is killed
/// with this object. A wait throws if it takes minutes.
class Process {
 public:
  /// A program's name is looked up in PATH. To set variables, run `env`.
  explicit Process(const Command& command, const std::filesystem::path& working_dir = ".");
  Process(const Command& command, const std::filesystem::path& working_dir, Terminal terminal);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  /// In the order in which they were started.
  std::vector<pid_t> children() const;

  /// Waits until `text` has appeared on stderr.
  void await_log(const std::string& text);
  /// Waits for something that the program does not announce, such as a file.
  void await(const std::string& what, const std::function<bool()>& has_happened);
  /// Waits until the program has ended, and so has every descendant that shares its output.
  Outcome wait();

 private:
  bool has_open_output() const { return pipes_[0] >= 0 || pipes_[1] >= 0; }
  void read_output();

  pid_t pid_ = 0;
  bool reaped_ = false;
  std::array<int, 2> pipes_{};  // from stdout and stderr; -1 once closed
  Outcome outcome_;
};

inline Outcome run(const Command& command, const std::filesystem::path& working_dir = ".") {
  return Process(command, working_dir).wait();
}

/// The command that runs the built `cairn` program.
Command cairn_command(const Command& arguments);

}  // namespace cairn::test
