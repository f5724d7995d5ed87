#include "conformance/suite.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/checksum.h"
#include "base/fail.h"
#include "conformance/checks.h"

namespace cairn {
namespace {

constexpr unsigned kSecondsForACheck = 120;

/// The child leaves its verdict in a file. Without one, it did not get to the end.
[[noreturn]] void run_as_child(const Check& check, const Path& library, const Path& scratch) {
  alarm(kSecondsForACheck);
  std::string failure;
  try {
    check.run(std::make_shared<const Library>(library), scratch);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  try {
    write_text(Storage::local(), scratch / "verdict", failure);
  } catch (const std::exception&) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

std::string failure_in_check(const Check& check, const Path& library, const Path& scratch) {
  const pid_t child = fork();
  if (child < 0) fail(Kind::failed, "cannot start a process: {}", std::strerror(errno));
  if (child == 0) run_as_child(check, library, scratch);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
    fail(Kind::failed, "lost the check's process: {}", std::strerror(errno));
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGALRM ? fmt::format("it did not finish within {} s", kSecondsForACheck)
                                       : fmt::format("it crashed: {}", strsignal(WTERMSIG(status)));
  }
  if (!exists(Storage::local(), scratch / "verdict")) {
    return fmt::format("it ended the process, with status {}", WEXITSTATUS(status));
  }
  return read_text(Storage::local(), scratch / "verdict", kBlockSize);
}

}  // namespace

int check_conformance(const Path& library, const ReportCheck& report) {
  int count = 0;
  for (const Check& check : conformance_checks()) {
    const Path scratch = std::filesystem::temp_directory_path() / ("cairn-check-" + unique_token());
    make_folders(Storage::local(), scratch);
    const std::string failure = failure_in_check(check, library, scratch);
    remove_tree(Storage::local(), scratch);
    report(check.name, failure);
    // The first check is that the plugin loads at all.
    if (++count == 1 && !failure.empty()) break;
  }
  return count;
}

}  // namespace cairn
