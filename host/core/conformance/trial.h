#pragma once

#include <memory>

#include "checkpoint/manifest.h"
#include "plugin/reader.h"

namespace cairn {

/// One save by a plugin, and loads of it.
class Trial {
 public:
  Trial(std::shared_ptr<const Library> library, Storage& storage, Path folder, std::shared_ptr<const Catalog> catalog);

  /// Reads what each rank of `mesh` would, and throws unless that is what was saved.
  void read_back(Storage& storage, const Mesh& mesh) const;

 private:
  void read_as_rank(Reader& reader, const Mesh& mesh, int rank) const;

  std::shared_ptr<const Library> library_;
  Path folder_;
  std::shared_ptr<const Catalog> catalog_;
  Manifest manifest_;
};

}  // namespace cairn
