#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace cairn::test {

/// A new empty folder, removed with all that is in it at the end of the test.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& file);
/// Makes the file's folder too.
void write_file(const std::filesystem::path& file, const std::string& contents);
/// The names in a folder, hidden ones included, sorted.
std::vector<std::string> names_in(const std::filesystem::path& folder);
/// What a stream folder shows: no hidden names, and no `latest` or `best`.
std::vector<std::string> checkpoints_in(const std::filesystem::path& folder);

void flip_byte(const std::filesystem::path& file, size_t offset);
/// The first file below `folder` whose name has `part` in it.
std::filesystem::path file_with(const std::filesystem::path& folder, const std::string& part);

/// Runs a shell command, as an operator would, and gives whether it exited with 0.
bool succeeds(const std::string& command);

}  // namespace cairn::test
