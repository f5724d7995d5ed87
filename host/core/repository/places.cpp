#include "repository/places.h"

#include "base/fail.h"
#include "repository/folder/destination.h"
#include "repository/folder/folder_repository.h"

namespace cairn {
namespace {

FileSystem& as_file_system(Store& store, const Path& path) {
  auto* const disk = dynamic_cast<FileSystem*>(&store);
  if (disk == nullptr) fail(Kind::usage, "checkpoints cannot be written to {}: it is on no filesystem", path.string());
  return *disk;
}

}  // namespace

std::unique_ptr<Repository> open_repository(Store& store, const RunAddress& address) {
  return make_folder_repository(as_file_system(store, address.path), address);
}

Path check_destination(Store& store, const Destination& destination, const std::vector<Path>& sources) {
  return check_destination_folder(as_file_system(store, destination.path), destination.path, destination.overwrite,
                                  sources);
}

void publish(Store& store, const Path& path, Manifest& manifest, const std::function<void(const Path& draft)>& write) {
  publish_folder(as_file_system(store, path), path, manifest, write);
}

}  // namespace cairn
