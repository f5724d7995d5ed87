#include "base/environment.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

#include "base/fail.h"
#include "base/text.h"
#include "base/url.h"
#include "base/user_path.h"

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

std::string host_name() {
  if (std::string name = environment_variable("CAIRN_HOST"); !name.empty()) return name;
  utsname machine{};
  uname(&machine);
  return machine.nodename;
}

std::filesystem::path expand_home(const std::string& path) {
  if (path != "~" && !path.starts_with("~/")) return path;
  return user_detail("HOME", &passwd::pw_dir, "~") + path.substr(1);
}

std::vector<std::filesystem::path> places_in(const char* variable) {
  const std::vector<std::string> pieces = split(environment_variable(variable), ':');
  std::vector<std::filesystem::path> places;
  for (size_t i = 0; i < pieces.size(); ++i) {
    // Splitting at colons cuts a URL in two.
    if (i + 1 < pieces.size() && is_url(pieces[i] + ":" + pieces[i + 1])) {
      places.push_back(place_path(pieces[i] + ":" + pieces[i + 1]));
      ++i;
    } else if (!pieces[i].empty()) {
      places.push_back(expand_home(pieces[i]));
    }
  }
  return places;
}

std::vector<std::filesystem::path> folders_in(const char* variable) {
  std::vector<std::filesystem::path> folders = places_in(variable);
  for (const std::string folder : folders) {
    if (const auto problem = url_problem(folder)) fail(Kind::usage, "{} in {} {}", folder, variable, *problem);
  }
  return folders;
}

}  // namespace cairn
