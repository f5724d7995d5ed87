#include "engine/kept_files.h"

#include <algorithm>

#include "base/checksum.h"
#include "base/fail.h"

namespace cairn {

void KeptFiles::add(const std::string& name, std::function<std::string()> contents) {
  const bool is_plain = is_inner_name(name) && name.find('/') == std::string::npos && !name.starts_with('.');
  if (!is_plain || name.starts_with("cairn") || std::ranges::count(config_.streams, name, &Stream::id) > 0) {
    fail(Kind::usage,
         "keep_file() cannot keep '{}'. Give a name with no folder in it, that is no stream's, and that starts with "
         "neither '.' nor 'cairn'.",
         name);
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(files_, [&](const File& file) { return file.name == name; });
  files_.push_back({name, std::move(contents)});
}

void KeptFiles::write(Repository& repository) {
  const std::scoped_lock lock(mutex_);
  for (File& file : files_) {
    const std::string text = file.contents();
    const uint64_t sum = checksum(text);
    if (file.written == sum) continue;
    repository.write_file(file.name, text);
    file.written = sum;
  }
}

}  // namespace cairn
