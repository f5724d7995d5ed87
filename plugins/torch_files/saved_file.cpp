#include "torch_files/saved_file.h"

#include "torch_files/modules.h"
#include "torch_files/pickle.h"
#include "torch_files/python_types.h"

namespace cairn::plugin::torch_files {

FileFormat format_of(const Source& source, const std::string& file) {
  std::string start(std::min<uint64_t>(source.size(file), 32), '\0');
  if (!start.empty()) source.read(file, {{{0, start.size(), start.data()}}});
  if (start.starts_with("PK\x03\x04")) return FileFormat::zip;
  if (start.starts_with("version https://git-lfs")) return FileFormat::lfs_pointer;
  // The old format starts with a pickle of this number.
  const bool has_magic = start.find("\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19") != std::string::npos;
  return has_magic ? FileFormat::before_zip : FileFormat::unknown;
}

Value& read_saved_file(const Source& source, const std::string& file, Values& values) {
  const std::string path = source.path(file);
  switch (format_of(source, file)) {
    case FileFormat::zip:
      return read_archive(source, {file, 0, source.size(file)}, values);
    case FileFormat::before_zip:
      throw Error(CAIRN_INVALID, path + " is in the format from before PyTorch 1.6; save it again with a newer " +
                                     "PyTorch, as in torch.save(torch.load(OLD, map_location=\"cpu\"), NEW)");
    case FileFormat::lfs_pointer:
      throw Error(CAIRN_INVALID, path + " is a Git LFS pointer, not the file itself; run `git lfs pull` in its folder");
    case FileFormat::unknown:
      break;
  }
  throw Error(CAIRN_DAMAGED, path + (source.size(file) == 0 ? " is empty" : " does not start as PyTorch's files do") +
                                 "; copy it again, or use another checkpoint");
}

Value& read_archive(const Source& source, const Stretch& stretch, Values& values) try {
  ZipArchive archive(source, stretch);
  const std::string order = archive.has("byteorder") ? archive.contents("byteorder", 16) : "little";
  if (order != "little" && order != "big") throw Malformed("its byte order is neither little nor big");
  const Storages storages{[&](std::string_view key) { return archive.storage("data/" + std::string(key)); },
                          order == "big"};
  return read_pickle(archive.contents(kPickleEntry, kMaxPickleSize), storages, values);
} catch (const Malformed& problem) {
  report_malformed(source.path(stretch.file), problem);
}

Value& read_pickle(std::string pickle, const Storages& storages, Values& values) {
  const auto call = [&](std::string_view name, const Value& arguments) {
    Value* value = make_torch_value(name, arguments, storages, values);
    return value != nullptr ? value : make_python_value(name, arguments, values);
  };
  const auto finish = [&](Value& object) {
    finish_numpy_array(object, values);
    if (object.kind == Kind::object) finish_module(object, values);
  };
  return unpickle(std::move(pickle), values, {call, finish});
}

void report_malformed(const std::string& path, const Malformed& problem) {
  throw Error(CAIRN_DAMAGED, "the pickle in " + path + " cannot be read: " + problem.what() + ". If PyTorch loads " +
                                 "it, save just the state dicts again; otherwise use another copy");
}

}  // namespace cairn::plugin::torch_files
