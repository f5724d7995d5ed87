#include "support/test_bucket.h"

#include <cstdlib>

#include "base/checksum.h"
#include "base/environment.h"

namespace cairn::test {

namespace fs = std::filesystem;

TestBucket::TestBucket() {
  setenv("CAIRN_DIR_ROOT", files_.path().parent_path().c_str(), 1);
  const std::string given = environment_variable("CAIRN_TEST_BUCKET");
  url_ = given.empty() ? Path("dir://" + files_.path().filename().string() + "/a") : Path(given) / unique_token();
}

std::map<std::string, std::string> TestBucket::contents(const Path& folder) {
  std::map<std::string, std::string> objects;
  for (const std::string& key : bucket_at(store_, folder)->keys_in(folder))
    objects[key] = read_text(store_, folder / key, UINT32_MAX);
  return objects;
}

void TestBucket::upload(const Path& local, const Path& folder) {
  for (const auto& entry : fs::recursive_directory_iterator(local, fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) store_.put(folder / entry.path().lexically_relative(local), read_file(entry));
  }
}

void TestBucket::download(const Path& folder, const Path& local) {
  for (const auto& [key, text] : contents(folder)) write_file(local / key, text);
}

}  // namespace cairn::test
