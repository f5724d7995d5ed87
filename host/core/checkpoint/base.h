// The base of a delta: opening it, telling it by its content, and finding it again.
#pragma once

#include <mutex>

#include "checkpoint/checkpoint.h"
#include "state/lookup.h"

namespace cairn {

class Base final : public BaseWeights {
 public:
  /// For a delta with the tensors of `delta`. Throws a usage error if the folder is a delta itself.
  Base(Store& store, PluginPath& plugins, const Path& folder, const Catalog& delta, const IsKnown& passed_over = {});

  /// Looks where the base was, then beside the delta, then in CAIRN_BASE_PATH. Throws if no folder there
  /// has the content that the delta was made from.
  static std::unique_ptr<Base> of(Store& store, PluginPath& plugins, const Path& delta, const Manifest& manifest);

  const Checkpoint& checkpoint() const { return checkpoint_; }
  /// Reads all of the weights. The hash does not depend on their files or compression.
  std::string weights_hash() { return hash_of(true); }
  /// What a delta that is being written in `draft` records of this base.
  BaseReference reference_from(const Path& draft, std::string hash) const;

  bool has(const Range& tensor) const override { return find(tensor).has_value(); }
  void read(const std::vector<Range>& ranges) override;

 private:
  /// Throws unless the folder has the weights that the delta was made from.
  static std::unique_ptr<Base> at(Store& store, PluginPath& plugins, const Path& folder, const Catalog& delta,
                                  const std::string& hash);

  std::string hash_of(bool with_buffers);
  bool has_hash(const std::string& hash);
  std::optional<size_t> find(const Range& tensor) const;

  Store& store_;
  Checkpoint checkpoint_;
  Lookup lookup_;
  std::mutex mutex_;
};

}  // namespace cairn
