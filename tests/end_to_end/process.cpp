#include "end_to_end/process.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <utility>

namespace cairn::test {
namespace {

/// Just under CTest's own limit, which would end the test without showing what the program said.
constexpr std::chrono::seconds kPatience{280};
constexpr int kPollMilliseconds = 5;

[[noreturn]] void become(const Command& command, const std::filesystem::path& working_dir) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A shell starts background jobs with SIGINT ignored, and the tests may be one.
  std::signal(SIGINT, SIG_DFL);
  std::vector<char*> argv;
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  if (chdir(working_dir.c_str()) == 0) execvp(argv[0], argv.data());
  std::perror(argv[0]);
  _exit(127);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\n" << outcome.out << outcome.err;
}

Process::Process(const Command& command, const std::filesystem::path& working_dir) {
  std::array<int, 2> out{};
  std::array<int, 2> err{};
  if (pipe2(out.data(), O_CLOEXEC) != 0 || pipe2(err.data(), O_CLOEXEC) != 0) throw std::runtime_error("no pipe");
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("cannot start " + command.front());
  if (pid_ == 0) {
    setpgid(0, 0);
    dup2(out[1], STDOUT_FILENO);
    dup2(err[1], STDERR_FILENO);
    become(command, working_dir);
  }
  setpgid(pid_, pid_);  // here too, so that the group exists whichever side runs first
  close(out[1]);
  close(err[1]);
  pipes_ = {out[0], err[0]};
}

Process::Process(const Command& command, const std::filesystem::path& working_dir, Terminal terminal) : pipes_{-1, -1} {
  const winsize size{.ws_row = 24, .ws_col = static_cast<unsigned short>(terminal.columns)};
  pid_ = forkpty(&pipes_[1], nullptr, nullptr, &size);
  if (pid_ < 0) throw std::runtime_error("cannot start " + command.front() + " on a terminal");
  if (pid_ == 0) become(command, working_dir);
}

Process::~Process() {
  if (!reaped_) {
    kill(-pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  for (const int pipe : pipes_) {
    if (pipe >= 0) close(pipe);
  }
}

std::vector<pid_t> Process::children() const {
  const std::string id = std::to_string(pid_);
  std::ifstream list("/proc/" + id + "/task/" + id + "/children");
  return {std::istream_iterator<pid_t>(list), {}};
}

void Process::await_log(const std::string& text) {
  await("'" + text + "'", [&] { return outcome_.err.find(text) != std::string::npos; });
}

void Process::await(const std::string& what, const std::function<bool()>& has_happened) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!has_happened()) {
    if (!has_open_output() || std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("waited in vain for " + what + ". The program said:\n" + outcome_.out + outcome_.err);
    }
    read_output();
  }
}

Outcome Process::wait() {
  await("the end", [&] { return !has_open_output(); });
  int status = 0;
  waitpid(pid_, &status, 0);
  reaped_ = true;
  outcome_.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  return outcome_;
}

void Process::read_output() {
  std::array<pollfd, 2> polled{{{.fd = pipes_[0], .events = POLLIN}, {.fd = pipes_[1], .events = POLLIN}}};
  poll(polled.data(), polled.size(), kPollMilliseconds);
  for (size_t index = 0; index < polled.size(); ++index) {
    if (polled[index].revents == 0) continue;
    std::array<char, 4096> buffer{};
    const ssize_t size = read(pipes_[index], buffer.data(), buffer.size());
    if (size > 0) (index == 0 ? outcome_.out : outcome_.err).append(buffer.data(), size);
    // A terminal that nobody has open any more gives an error.
    if (size == 0 || (size < 0 && errno == EIO)) close(std::exchange(pipes_[index], -1));
  }
}

Command cairn_command(const Command& arguments) {
  // From tests/bin, so that the GPU kit can take the tests to another machine.
  const std::filesystem::path tree =
      std::filesystem::canonical("/proc/self/exe").parent_path().parent_path().parent_path();
  Command command{tree / "bin/cairn"};
  command.insert(command.end(), arguments.begin(), arguments.end());
  return command;
}

}  // namespace cairn::test
