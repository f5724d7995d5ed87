#pragma once

#include <memory>

#include "manifest/manifest.h"
#include "plugin/reader.h"

namespace cairn {

/// A plugin under test, and the options that it saves with.
struct Subject {
  std::shared_ptr<const Library> library;
  std::map<std::string, Value> options;

  /// An instance with those options, which messages name as the command line does.
  Plugin create() const;
};

/// One save by a plugin, and loads of it.
class Trial {
 public:
  Trial(const Subject& subject, Store& store, Path folder, std::shared_ptr<const Catalog> catalog);

  /// Reads what each rank of `mesh` would, and throws unless that is what was saved.
  void read_back(Store& store, const Mesh& mesh) const;

 private:
  void read_as_rank(Reader& reader, const Mesh& mesh, int rank) const;

  std::shared_ptr<const Library> library_;
  Path folder_;
  std::shared_ptr<const Catalog> catalog_;
  Manifest manifest_;
};

}  // namespace cairn
