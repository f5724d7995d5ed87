#include "support/files.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

namespace cairn::test {

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "cairn-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot create " + name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::filesystem::path& file) {
  const std::ifstream in(file, std::ios::binary);
  if (!in) throw std::runtime_error("cannot read " + file.string());
  std::ostringstream contents;
  contents << in.rdbuf();
  return contents.str();
}

void write_file(const std::filesystem::path& file, const std::string& contents) {
  std::filesystem::create_directories(file.parent_path());
  std::ofstream out(file, std::ios::binary);
  if (!(out << contents).flush()) throw std::runtime_error("cannot write " + file.string());
}

std::vector<std::string> names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> checkpoints_in(const std::filesystem::path& folder) {
  std::vector<std::string> names = names_in(folder);
  std::erase_if(names,
                [](const std::string& name) { return name.starts_with('.') || name == "latest" || name == "best"; });
  return names;
}

void flip_byte(const std::filesystem::path& file, size_t offset) {
  std::string contents = read_file(file);
  contents.at(offset) ^= 1;
  write_file(file, contents);
}

std::filesystem::path file_with(const std::filesystem::path& folder, const std::string& part) {
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.path().filename().string().find(part) != std::string::npos)
      files.insert(entry);
  }
  if (files.empty()) throw std::runtime_error("no file in " + folder.string() + " has '" + part + "' in its name");
  return *files.begin();
}

// NOLINTNEXTLINE(bugprone-command-processor): the tests paste advice into a shell, as a user does.
bool succeeds(const std::string& command) { return std::system(command.c_str()) == 0; }

}  // namespace cairn::test
