#include "diff/diff_files.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "cairn/error.h"
#include "cairn/limits.hpp"
#include "cairn/model_files.hpp"
#include "checkpoint/side_files.h"
#include "state/lookup.h"

namespace cairn {
namespace {

struct OtherFile {
  const FolderReader* folder = nullptr;  ///< null if it cannot be read
  std::string file;
  bool holds_tensors = false;
  bool is_of_the_model = true;
};

/// By their names in a model folder.
using OtherFiles = std::map<std::string, OtherFile>;

OtherFile unread_file(const Checkpoint& source, const Omission& omission) {
  using Reason = Omission::Reason;
  const Reason reason = omission.reason;
  const bool is_closed = omission.is_folder() && reason != Reason::hidden && reason != Reason::empty_folder;
  const bool is_readable = !omission.is_folder() && reason != Reason::unreadable && is_inner_name(omission.name);
  return {.folder = is_readable ? &source.unverified() : nullptr,
          .file = omission.name,
          .holds_tensors = is_closed || may_hold_tensors(omission.name),
          .is_of_the_model = reason != Reason::checkpoint && reason != Reason::hidden && reason != Reason::set_aside &&
                             reason != Reason::other_weights && kind_of_file(omission.name) == FileKind::side_file};
}

/// Such as .ema/. Version control and caches hold only copies and records of the folder's other files.
bool is_hidden_data(const Omission& omission) {
  return omission.reason == Omission::Reason::hidden && omission.is_folder() &&
         !ends_with_any("/" + omission.name, {"/.cache/", "/.dvc/", "/.git/", "/.hg/", "/.svn/"});
}

void add_hidden_folder(const Checkpoint& source, const std::string& folder, OtherFiles& files) {
  using Reason = Omission::Reason;
  const auto add = [&](const std::string& name, Reason reason) {
    OtherFile file = unread_file(source, {folder + name, reason});
    file.is_of_the_model = false;
    files[folder + name] = std::move(file);
  };
  try {
    const Survey survey = source.unverified().survey_below(folder);
    for (const std::string& name : survey.files) add(name, Reason::hidden);
    for (const Omission& inner : survey.omissions)
      add(inner.name, is_hidden_data(inner) ? Reason::unexplored : inner.reason);
  } catch (const Error&) {
    add("", Reason::unreadable);
  }
}

OtherFiles other_files_of(const Checkpoint& source) {
  const bool has_several = models_with_weights(source.catalog()).size() > 1;
  OtherFiles files;
  std::set<std::string> seen;
  for (const SideFile& file : side_files_of(source)) {
    const std::string name = has_several ? file.model + "/" + file.name : file.name;
    files[files.contains(name) ? file.file : name] = {file.is_added ? &source.unverified() : &source.folder(),
                                                      file.file, may_hold_tensors(file.name),
                                                      kind_of_file(file.name) == FileKind::side_file};
    seen.insert(file.file);
  }
  for (const Omission& omission : omissions_of(source)) {
    if (seen.contains(omission.name)) continue;
    if (is_hidden_data(omission)) {
      add_hidden_folder(source, omission.name, files);
      continue;
    }
    files[files.contains(omission.name) ? "./" + omission.name : omission.name] = unread_file(source, omission);
  }
  return files;
}

/// No list of formats is complete, so a binary file may hold tensors unless its name says what else it is.
bool is_unknown_binary(const std::string& name, const OtherFile& file) {
  const bool is_known = name.find(".tfevents.") != std::string::npos ||
                        ends_with_any(lowercase(name), {".ds_store", ".flac", ".gif", ".jpeg", ".jpg", ".mp3", ".mp4",
                                                        ".pdf", ".png", ".pyc", ".spm", ".swp", ".wav", ".webp",
                                                        "bpe.model", "spiece.model", "spm.model", "tokenizer.model"});
  if (is_known || file.folder == nullptr) return false;
  try {
    // Like git, this takes a file with a NUL near its start for binary.
    std::string start(std::min<uint64_t>(file.folder->size(file.file).value_or(0), 8000), ' ');
    const cairn_range range{0, start.size(), start.data()};
    file.folder->read(file.file, {&range, 1});
    return start.find('\0') != std::string::npos;
  } catch (const Error&) {
    return false;
  }
}

bool have_equal_bytes(const OtherFile& a, const OtherFile& b) {
  const uint64_t size = a.folder->size(a.file).value_or(0);
  if (b.folder->size(b.file) != size) return false;
  const auto read = [](const OtherFile& from, uint64_t offset, uint64_t count) {
    std::string bytes(count, '\0');
    const cairn_range range{offset, count, bytes.data()};
    from.folder->read(from.file, {&range, 1});
    return bytes;
  };
  for (uint64_t offset = 0; offset < size; offset += kChunkSize) {
    const uint64_t count = std::min(kChunkSize, size - offset);
    if (read(a, offset, count) != read(b, offset, count)) return false;
  }
  return true;
}

/// A file that cannot be read is no error. It just does not count as equal.
bool are_equal_side_files(const OtherFile* a, const OtherFile* b) {
  const auto is_quick_to_read = [](const OtherFile* file) {
    return file != nullptr && file->folder != nullptr && file->folder->size(file->file) <= kMaxWholeFileSize;
  };
  try {
    return is_quick_to_read(a) && is_quick_to_read(b) && have_equal_bytes(*a, *b);
  } catch (const Error&) {
    return false;
  }
}

/// Says how the two files differ, or nothing if they are equal. Either may be null.
std::string how_files_differ(const OtherFile* a, const OtherFile* b) {
  if (b == nullptr) return "only in the first";
  if (a == nullptr) return "only in the second";
  if (a->folder == nullptr || b->folder == nullptr) return "not read";
  return have_equal_bytes(*a, *b) ? "" : "the files differ";
}

}  // namespace

void compare_other_files(const Checkpoint& first, const Checkpoint& second, bool weights_only, Comparison& comparison) {
  const OtherFiles in_first = other_files_of(first);
  const OtherFiles in_second = other_files_of(second);
  std::map<std::string, std::pair<const OtherFile*, const OtherFile*>> pairs;
  for (const auto& [name, file] : in_first) pairs[name].first = &file;
  for (const auto& [name, file] : in_second) pairs[name].second = &file;

  const auto counts = [&](const std::string& name, const OtherFile* file) {
    return file != nullptr && (file->is_of_the_model || !weights_only) &&
           (file->holds_tensors || is_unknown_binary(name, *file));
  };
  for (const auto& [name, pair] : pairs) {
    if (!counts(name, pair.first) && !counts(name, pair.second)) {
      if (!are_equal_side_files(pair.first, pair.second)) comparison.skipped.push_back(printable(name));
    } else if (std::string how = how_files_differ(pair.first, pair.second); !how.empty()) {
      comparison.files.push_back({printable(name), std::move(how)});
    }
  }
  if (!first.resumable() || !second.resumable()) comparison.skipped.emplace_back("any header metadata");
}

}  // namespace cairn
