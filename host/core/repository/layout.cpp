#include "repository/layout.h"

#include "base/checksum.h"
#include "base/text.h"

namespace cairn {

Path staging_path(const Path& parent, const std::string& token) {
  return parent / (std::string(kStagingPrefix) + token);
}

Path replaced_path(const Path& destination) {
  return destination.parent_path() / (std::string(kReplacedPrefix) + destination.filename().string());
}

Path trash_path(const Path& parent) { return parent / (std::string(kTrashPrefix) + unique_token()); }

Path unused_name(const Path& path, const std::string& suffix, const std::function<bool(const Path&)>& is_taken) {
  Path unused = path.string() + "." + suffix;
  for (int number = 2; is_taken(unused); ++number) unused = path.string() + "." + suffix + "-" + std::to_string(number);
  return unused;
}

Path unused_name(Store& store, const Path& path, const std::string& suffix) {
  return unused_name(path, suffix, [&](const Path& other) { return exists(store, other); });
}

std::string numbered_name(const std::string& name, int number) {
  return number == 1 ? name : name + ".v" + std::to_string(number);
}

std::string name_without_number(const std::string& name) {
  const size_t suffix = name.rfind(".v");
  return suffix != std::string::npos && parse_integer(name.substr(suffix + 2)) > 1 ? name.substr(0, suffix) : name;
}

bool is_name_or_numbered(const std::string& candidate, const std::string& name) {
  return candidate == name || name_without_number(candidate) == name;
}

// A run may have a disk to itself, where only root can look in lost+found.
bool is_hidden_name(const std::string& name) { return name.starts_with('.') || name == "lost+found"; }

bool is_numbered_name(const std::string& name) { return name.find_first_of("0123456789") != std::string::npos; }

}  // namespace cairn
