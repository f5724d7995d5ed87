#pragma once

#include "tracking/stock.h"

namespace cairn {

/// All that a Checkpointer tracks, and the rank's random state.
class Registry final : public Tracked {
 public:
  struct Object {
    std::string name;
    std::optional<ModuleRef> module;
    Layout layout;
    std::vector<Describe> parts;  ///< all of it but the module's tensors
    ExportName export_name;
    std::vector<std::string> optimizer_names;  ///< of a model's further optimizers
    std::function<void()> on_step;             ///< called as each step ends, ahead of its saves
  };

  Registry(const Mesh& mesh, int rank, int64_t seed) : mesh_(mesh), rank_(rank), seed_(seed) {}

  void add(Object object);
  /// Puts a changed model in the place of the one of its name.
  void replace(Object changed);
  /// Throws a usage error if there is no such model.
  Object& model(const std::string& name);
  void attach(Attachment attachment);
  void note_step() const;

  std::vector<std::string> names() const override;
  std::vector<std::string> models() const override;
  std::vector<Attachment> attachments() const override { return attachments_; }
  LocalState capture(const std::vector<std::string>& names) override;
  Restore prepare(const std::vector<std::string>& names, const Stored& stored) override;

 private:
  Description describe(const std::vector<std::string>& names, const Stored* stored) const;

  Mesh mesh_;
  int rank_;
  int64_t seed_;
  std::vector<Object> objects_;
  std::vector<Attachment> attachments_;
};

}  // namespace cairn
