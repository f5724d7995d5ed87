#include "plugin/folder_tables.h"

#include "base/fail.h"

namespace cairn {
namespace {

cairn_status append_to_file(cairn_file* file, const void* data, uint64_t count, cairn_message* message) {
  return file->boundary->serve(message, [&] { file->writer->append({static_cast<const std::byte*>(data), count}); });
}

cairn_status close_file(cairn_file* file, cairn_message* message) {
  return file->boundary->serve(message, [&] { file->writer->close(); });
}

const char* null_if_empty(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

}  // namespace

bool is_host_file(const std::string& name) {
  const std::string first = name.substr(0, name.find('/'));
  return first == kManifestName || first == kHostFolder;
}

SinkTable::SinkTable(FolderWriter& folder, Boundary& boundary)
    : folder_(folder), boundary_(boundary), abi_{sizeof(cairn_sink), this, create, append_to_file, close_file} {}

cairn_status SinkTable::create(void* context, const char* name, uint64_t expected_size, cairn_file** file,
                               cairn_message* message) {
  auto& self = *static_cast<SinkTable*>(context);
  return self.boundary_.serve(message, [&] {
    if (is_host_file(name)) fail(Kind::failed, "a plugin may not write '{}', which belongs to the host", name);
    FileWriter& writer = self.folder_.create(name, expected_size);
    const std::scoped_lock lock(self.mutex_);
    *file = &self.files_.emplace_back(cairn_file{&self.boundary_, &writer});
  });
}

SourceTable::SourceTable(const FolderReader& folder, Boundary& boundary, BaseWeights* base)
    : folder_(folder),
      boundary_(boundary),
      base_(base, boundary),
      abi_{sizeof(cairn_source),
           folder.path().c_str(),
           this,
           file_size,
           read,
           list,
           null_if_empty(folder.source().file),
           null_if_empty(folder.source().part)} {}

cairn_status SourceTable::file_size(void* context, const char* name, uint64_t* size, cairn_message* message) {
  auto& self = *static_cast<SourceTable*>(context);
  std::optional<uint64_t> found;
  const cairn_status status = self.boundary_.serve(message, [&] { found = self.folder_.size(name); });
  if (status != CAIRN_OK) return status;
  *size = found.value_or(0);
  if (found) return CAIRN_OK;
  set_message(message, (self.folder_.path() / name).string() + " is missing");
  return CAIRN_NOT_FOUND;
}

cairn_status SourceTable::read(void* context, const char* name, const cairn_range* ranges, uint64_t count,
                               cairn_message* message) {
  auto& self = *static_cast<SourceTable*>(context);
  return self.boundary_.serve(message, [&] {
    self.check_links_once(name);
    self.folder_.read(name, {ranges, count});
  });
}

void SourceTable::check_links_once(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (checked_.contains(name) || !folder_.size(name)) return;
  folder_.check_links(name);
  checked_.insert(name);
}

cairn_status SourceTable::list(void* context, cairn_status (*visit)(void*, const char*), void* user,
                               cairn_message* message) {
  auto& self = *static_cast<SourceTable*>(context);
  std::vector<std::string> names;
  cairn_status status = self.boundary_.serve(message, [&] { names = self.folder_.names(); });
  for (const std::string& name : names) {
    if (status == CAIRN_OK && !is_host_file(name)) status = visit(user, name.c_str());
  }
  return status;
}

}  // namespace cairn
