#include "fake_host/folder.h"

#include <mutex>
#include <span>

#include "cairn/plugin/error.hpp"

namespace cairn::test {
namespace {

using plugin::Error;

/// Plugins call from many threads.
template <typename Body>
cairn_status locked(cairn_message* message, const Body& body) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return plugin::detail::guard(message, body);
}

Folder& folder_at(void* context) { return *static_cast<Folder*>(context); }

struct OpenFile {
  Folder* folder;
  std::string* contents;
};

cairn_status create(void* context, const char* name, uint64_t /*expected_size*/, cairn_file** file,
                    cairn_message* message) {
  return locked(message, [&] {
    static std::map<std::string*, OpenFile> handles;  // outlive files that a failed save leaves open
    Folder& folder = folder_at(context);
    const auto [entry, is_new] = folder.files.try_emplace(name);
    if (!is_new) throw Error(CAIRN_FAILED, std::string(name) + " was created twice");
    ++folder.open_files;
    *file = reinterpret_cast<cairn_file*>(&(handles[&entry->second] = {&folder, &entry->second}));
  });
}

cairn_status append(cairn_file* file, const void* data, uint64_t count, cairn_message* message) {
  return locked(message, [&] {
    const OpenFile& open = *reinterpret_cast<OpenFile*>(file);
    if (open.folder->is_full) throw Error(CAIRN_IO_ERROR, "the disk is full");
    open.contents->append(static_cast<const char*>(data), count);
  });
}

cairn_status close(cairn_file* file, cairn_message* message) {
  return locked(message, [&] { --reinterpret_cast<OpenFile*>(file)->folder->open_files; });
}

cairn_status file_size(void* context, const char* name, uint64_t* size, cairn_message* message) {
  return locked(message, [&] {
    if (!folder_at(context).files.contains(name)) throw Error(CAIRN_NOT_FOUND, std::string("no file ") + name);
    *size = folder_at(context).files.at(name).size();
  });
}

cairn_status read(void* context, const char* name, const cairn_range* ranges, uint64_t count, cairn_message* message) {
  return locked(message, [&] {
    ++folder_at(context).reads[name];
    const std::string& file = folder_at(context).files.at(name);
    for (const cairn_range& range : std::span(ranges, count)) {
      if (range.offset > file.size() || range.count > file.size() - range.offset) {
        throw Error(CAIRN_DAMAGED, std::string("a read beyond the end of ") + name);
      }
      file.copy(static_cast<char*>(range.destination), range.count, range.offset);
    }
  });
}

cairn_status list(void* context, cairn_status (*visit)(void*, const char*), void* user, cairn_message* /*message*/) {
  for (const auto& [name, contents] : folder_at(context).files) {
    if (const cairn_status status = visit(user, name.c_str())) return status;
  }
  return CAIRN_OK;
}

}  // namespace

cairn_sink Folder::sink() { return {sizeof(cairn_sink), this, create, append, close}; }
cairn_source Folder::source() { return {sizeof(cairn_source), "folder", this, file_size, read, list}; }

}  // namespace cairn::test
