// Training state in plain bytes, for testing the core with no LibTorch.
#pragma once

#include <deque>

#include "engine/engine.h"
#include "support/files.h"

namespace cairn::test {

class PlainState final : public Tracked {
 public:
  struct Tensor {
    Declaration declaration;
    Slice slice;
    std::vector<std::byte> bytes;
  };

  explicit PlainState(const Mesh& mesh = {}, int rank = 0) : mesh_(mesh), rank_(rank) {}

  /// Its bytes start as zeros.
  Tensor& add(const TensorInfo& info, const Placement& placement = {});
  /// Gives every tensor its pattern_of().
  void fill();
  /// The titles of the tensors that do not hold their pattern.
  std::vector<std::string> wrong() const;

  std::vector<std::string> names() const override { return models(); }
  std::vector<std::string> models() const override;
  std::vector<Attachment> attachments() const override;
  LocalState capture(const std::vector<std::string>& names) override;
  Restore prepare(const std::vector<std::string>& names, const Stored& stored) override;

  std::deque<Tensor> tensors;

 private:
  Mesh mesh_;
  int rank_;
};

/// A load of the tensors that `mode` is about, and of no values.
Restore restore_of(LocalState state, LoadMode mode);

Stream stream_of(const std::string& id, const std::string& plugin, const Every& every = {});

}  // namespace cairn::test
