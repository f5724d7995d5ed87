#pragma once

#include <future>
#include <map>

#include "state/catalog.h"

namespace cairn {

/// Finds stored tensors by the names that a run, or another checkpoint, has for them.
class Lookup {
 public:
  /// `models` are those that tensors will be sought for. If there is just one, and just one is stored,
  /// they are taken to be the same whatever their names.
  Lookup(const Catalog& stored, const std::vector<std::string>& models);

  const Catalog& catalog() const { return stored_; }

  /// The tensor with the data: ties are followed, and prefixes such as "module." do not count.
  std::optional<size_t> find(const std::string& model, const std::string& name, const std::string& slot = {}) const;

  /// The same, but in an export or another tool's folder it first tries the tensor's export name.
  std::optional<size_t> find(const TensorInfo& tensor, const std::string& slot) const;
  const std::string& stored_model(const std::string& model) const;

 private:
  /// (model, name without prefixes) -> stored name, or nothing if several have it.
  using BareNames = std::map<std::pair<std::string, std::string>, std::optional<std::string>>;

  static BareNames bare_names_in(const Catalog& stored);

  const Catalog& stored_;
  std::map<std::string, std::string> renamed_models_;
  std::shared_future<BareNames> bare_names_;  ///< made when a name is first missing, which it seldom is
  /// If the catalog records export names, then its tensors are stored under their training names.
  bool has_export_names_ = false;
};

/// The models that have weights or buffers.
std::vector<std::string> models_with_weights(const Catalog& catalog);

}  // namespace cairn
