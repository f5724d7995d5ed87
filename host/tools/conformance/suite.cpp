#include "conformance/suite.h"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/checksum.h"
#include "base/fail.h"
#include "base/url.h"
#include "conformance/checks.h"
#include "conformance/storage_checks.h"
#include "plugin/plugin_bucket.h"

namespace cairn {
namespace {

constexpr unsigned kSecondsForACheck = 120;

using Task = std::function<void(const Path& scratch)>;

/// The child leaves its verdict in a file. Without one, it did not get to the end.
[[noreturn]] void run_as_child(const Task& task, const Path& scratch) {
  alarm(kSecondsForACheck);
  std::string failure;
  try {
    task(scratch);
  } catch (const std::exception& error) {
    failure = error.what();
  }
  try {
    write_text(Store::local(), scratch / "verdict", failure);
  } catch (const std::exception&) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

std::string failure_in_child(const Task& task, const Path& scratch) {
  const pid_t child = fork();
  if (child < 0) fail(Kind::failed, "cannot start a process: {}", std::strerror(errno));
  if (child == 0) run_as_child(task, scratch);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
    fail(Kind::failed, "lost the check's process: {}", std::strerror(errno));
  if (WIFSIGNALED(status)) {
    return WTERMSIG(status) == SIGALRM ? fmt::format("it did not finish within {} s", kSecondsForACheck)
                                       : fmt::format("it crashed: {}", strsignal(WTERMSIG(status)));
  }
  if (!exists(Store::local(), scratch / "verdict")) {
    return fmt::format("it ended the process, with status {}", WEXITSTATUS(status));
  }
  return read_text(Store::local(), scratch / "verdict", kBlockSize);
}

std::string failure_in_scratch_folder(const Task& task) {
  const Path scratch = std::filesystem::temp_directory_path() / ("cairn-check-" + unique_token());
  make_folders(Store::local(), scratch);
  std::string failure = failure_in_child(task, scratch);
  remove_tree(Store::local(), scratch);
  return failure;
}

}  // namespace

int check_conformance(const Path& library, const std::map<std::string, Value>& options, const ReportCheck& report) {
  const auto load = [&] { return Subject{std::make_shared<const Library>(library), options}; };
  // A library is loaded only in a child, since that may crash. One that does not load fails the first of either list.
  const bool writes =
      failure_in_scratch_folder([&](const Path& /*scratch*/) { load().library->require_writable(); }).empty();
  int count = 0;
  for (const Check& check : writes ? conformance_checks() : checks_for_a_plugin_that_only_reads()) {
    const std::string failure = failure_in_scratch_folder([&](const Path& scratch) { check.run(load(), scratch); });
    report(check.name, failure);
    if (++count > 1) continue;
    // The first check is that the plugin loads at all. After that, options that it refuses are the user's mistake.
    if (!failure.empty()) break;
    const std::string refusal = failure_in_scratch_folder([&](const Path& /*scratch*/) { load().create(); });
    if (!refusal.empty()) fail(Kind::usage, "{}", refusal);
  }
  return count;
}

int check_storage_conformance(const Path& library, const Path& url, const ReportCheck& report) {
  if (!is_url(url)) fail(Kind::usage, "--url {}: write SCHEME://BUCKET/PREFIX", url.string());
  const Path folder = url / ("cairn-check-" + unique_token());
  const auto with_bucket = [&](const std::function<void(Bucket&)>& work) {
    return failure_in_scratch_folder([&](const Path& /*scratch*/) {
      auto storage = std::make_shared<const StorageLibrary>(library);
      if (!url.string().starts_with(std::string(storage->table().scheme) + "://")) {
        fail(Kind::usage, "it serves {}://, and --url is {}", storage->table().scheme, url.string());
      }
      work(*connect_bucket(std::move(storage), url));
    });
  };
  const auto passes = [&](const std::string& name, const std::function<void(Bucket&)>& work) {
    const std::string failure = with_bucket(work);
    report(name, failure);
    return failure.empty();
  };
  int count = 1;
  if (!passes("loads, connects and lists", [&](Bucket& bucket) { bucket.find(folder, {}); })) return count;
  for (const StorageCheck& check : storage_checks()) {
    passes(check.name, [&, number = ++count](Bucket& bucket) { check.run(bucket, folder / std::to_string(number)); });
  }
  passes("removes all that these checks wrote", [&](Bucket& bucket) {
    bucket.remove_all(folder, bucket.keys_in(folder));
    if (!bucket.keys_in(folder).empty()) fail(Kind::failed, "objects are left in {}", folder.string());
  });
  return count + 1;
}

}  // namespace cairn
