#include "store/open_source.h"

#include "cairn/model_files.hpp"

namespace cairn {
namespace {

bool stands_for_its_folder(Store& store, const SourcePath& source) {
  const auto lies_beside = [&](const char* name) { return exists(store, source.folder / name); };
  // The files that a manifest lists must not be read without it.
  return is_usual_name_of_weights(source.file) && (lies_beside("config.json") || lies_beside("adapter_config.json")) &&
         !lies_beside("cairn.json");
}

}  // namespace

FolderReader open_source(Store& store, const SourcePath& source, OutsideLinks links, IsKnown is_known) {
  using Scope = FolderReader::Scope;
  const bool is_alone = !source.file.empty() && !stands_for_its_folder(store, source);
  return {store, source, is_alone ? Scope::named_file : Scope::folder, links, std::move(is_known)};
}

}  // namespace cairn
