#include "operator/mirror.h"

namespace cairn::test {
namespace {

std::map<std::string, std::string> files_in(const Path& run) {
  std::map<std::string, std::string> files;
  if (!exists(run)) return files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(run)) {
    if (entry.is_regular_file()) files[entry.path().lexically_relative(run)] = read_file(entry);
  }
  return files;
}

}  // namespace

std::string Mirror::localized(std::string text) const {
  const std::string url = bucket_.url();
  for (size_t at = text.find(url); at != std::string::npos; at = text.find(url)) text.replace(at, url.size(), root_);
  return text;
}

void Mirror::upload(const Path& run) {
  std::map<std::string, std::string> files = files_in(run);
  files.erase(".cairn-lease");
  for (const auto& [key, text] : bucket_.contents(url_of(run))) {
    if (!files.contains(key)) {
      bucket().remove(url_of(run / key));
    } else if (files[key] == text) {
      files.erase(key);
    }
  }
  for (const auto& [key, text] : files) bucket().put(url_of(run / key), text);
}

void Mirror::download(const Path& run) {
  std::filesystem::remove_all(run);
  bucket_.download(url_of(run), run);
}

}  // namespace cairn::test
