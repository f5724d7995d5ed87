#include "base/environment.h"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "base/fail.h"
#include "base/local_path.h"
#include "base/text.h"

namespace cairn {
namespace {

/// Reads the variable, or else the user database, since schedulers and containers start jobs with few variables set.
std::string user_detail(const char* variable, char* passwd::* field, const std::string& fallback) {
  if (std::string value = environment_variable(variable); !value.empty()) return value;
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(size_t{1} << 16);
  getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->*field : fallback;
}

}  // namespace

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string user_name() { return user_detail("USER", &passwd::pw_name, std::to_string(getuid())); }

std::filesystem::path expand_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  return user_detail("HOME", &passwd::pw_dir, "~") + path.substr(1);
}

std::vector<std::filesystem::path> folders_in(const char* variable) {
  const std::vector<std::string> pieces = split(environment_variable(variable), ':');
  std::vector<std::filesystem::path> folders;
  for (size_t i = 0; i < pieces.size(); ++i) {
    // Splitting at colons cuts a URL in two, so it is put together again for the message.
    if (i > 0 && pieces[i].starts_with("//")) {
      const std::string url = pieces[i - 1] + ":" + pieces[i];
      if (const auto problem = url_problem(url)) fail(Kind::usage, "{} in {} {}", url, variable, *problem);
    }
    if (!pieces[i].empty()) folders.push_back(expand_home(pieces[i]));
  }
  return folders;
}

}  // namespace cairn
