#pragma once

#include <any>

#include "tracking/kept_description.h"
#include "tracking/random_state.h"

namespace cairn {

/// One thing that the user has asked to track.
struct TrackedObject {
  using Part = std::function<void(ObjectDescriber&)>;

  std::string name;
  std::any module;          ///< the front end's own reference to a model's module, and empty for any other object
  std::vector<Part> parts;  ///< each names some of the state, and they run in order
  ExportName export_name;
  std::vector<std::string> optimizer_names;  ///< of a model's further optimizers
  std::function<void()> on_step;             ///< called at the end of each step, before its saves
  MakeOutline make_outline;                  ///< optional, and for all of the parts

  bool is_model() const { return module.has_value(); }
  /// Adds a further optimizer, all of whose slots and values get its name as a prefix.
  void add_named_optimizer(const std::string& optimizer_name, Part optimizer);
};

/// All that a Checkpointer tracks on one rank, and that rank's random state.
class Registry final : public Tracked {
 public:
  /// Gives the default generators for the devices that hold these tensors.
  using FindGenerators = std::function<RandomGenerators(const std::vector<LocalTensor>&)>;

  Registry(const Mesh& mesh, int rank, int64_t seed, FindGenerators find_generators)
      : mesh_(mesh), rank_(rank), seed_(seed), find_generators_(std::move(find_generators)) {}

  /// A model is described at once, so that a wrong optimizer or layout fails at the call that gave it. If this
  /// throws, nothing has changed.
  void add(TrackedObject object);
  /// The same for a changed model, which takes the place of the one with its name.
  void replace(TrackedObject changed);
  /// Gives a model, to change it. Throws a usage error if there is none of that name.
  TrackedObject& model(const std::string& name);
  /// With `nested`, its name may have folders, as that of a file which comes with a model may.
  void attach(Attachment attachment, bool nested = false);
  void note_step() const;

  std::vector<std::string> names() const override;
  std::vector<std::string> models() const override;
  std::vector<Attachment> attachments() const override { return attachments_; }
  LocalState capture(const std::vector<std::string>& names) override;
  Restore prepare(const std::vector<std::string>& names, const Stored& stored) override;
  Expected expect() override;

 private:
  Description describe(const std::vector<std::string>& names, std::shared_ptr<const Stored> stored) const;
  void describe_for_save(const TrackedObject& object, Description& description);

  Mesh mesh_;
  int rank_;
  int64_t seed_;
  FindGenerators find_generators_;
  std::vector<TrackedObject> objects_;
  std::map<std::string, KeptDescription> kept_;  ///< by the object's name
  std::vector<Attachment> attachments_;
};

}  // namespace cairn
