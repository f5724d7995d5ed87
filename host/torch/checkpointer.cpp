#include "cairn/checkpointer.h"

#include "base/fail.h"
#include "cairn/resumable_sampler.h"
#include "distributed/gloo_group.h"
#include "engine/engine.h"
#include "tracked_state/generators.h"
#include "tracked_state/kinds.h"

namespace cairn {

struct Checkpointer::Parts {
  // The config is checked before anything connects, since connecting uses its timeout.
  Parts(const CheckedConfig& config, const Ranks& ranks, const Mesh& mesh)
      : step_group(connect_group(ranks, "cairn/steps", config.timeout)),
        commit_group(connect_group(ranks, "cairn/commits", config.timeout)),
        registry(mesh, ranks.rank, config.seed, default_generators),
        engine(config, mesh, *step_group, *commit_group, registry, {.connect_local_group = [&]() -> Group& {
                 local_group = connect_group(ranks, "cairn/local", config.timeout);
                 return *local_group;
               }}) {}

  void require_unstarted(const std::string& name) const {
    if (engine.started()) fail(Kind::usage, "track '{}' before resume(), which is what restores it", name);
  }

  void track(TrackedObject object) {
    require_unstarted(object.name);
    registry.add(std::move(object));
  }

  void track_optimizer(const std::string& model, const std::string& name, auto& optimizer) {
    require_unstarted(name);
    registry.replace(with_optimizer(registry.model(model), name, optimizer));
  }

  std::unique_ptr<Group> step_group;
  std::unique_ptr<Group> commit_group;
  std::unique_ptr<Group> local_group;  ///< if any stream is local
  Registry registry;
  Engine engine;
};

Checkpointer::Checkpointer(Config config, const Ranks& ranks)
    : parts_(std::make_unique<Parts>(std::move(config), ranks, ranks.mesh.value_or(Mesh{.data = ranks.world_size}))) {}

Checkpointer::Checkpointer(const std::filesystem::path& config_file, const Ranks& ranks)
    : Checkpointer(Config::load(config_file), ranks) {}

Checkpointer::Checkpointer(Checkpointer&&) noexcept = default;
Checkpointer& Checkpointer::operator=(Checkpointer&&) noexcept = default;
Checkpointer::~Checkpointer() = default;

void Checkpointer::track(const std::string& name, const ModuleRef& module, Layout layout) {
  parts_->track(model_object(name, module, std::move(layout)));
}

void Checkpointer::track(const std::string& name, const ModuleRef& module, torch::optim::Optimizer& optimizer,
                         Layout layout) {
  parts_->track(model_object(name, module, optimizer, std::move(layout)));
}

void Checkpointer::track(const std::string& name, const ModuleRef& module, Stateful& optimizer, Layout layout) {
  parts_->track(model_object(name, module, optimizer, std::move(layout)));
}

void Checkpointer::track(const std::string& name, torch::optim::LRScheduler& scheduler) {
  parts_->track(scheduler_object(name, scheduler));
}

void Checkpointer::track(const std::string& name, torch::optim::ReduceLROnPlateauScheduler& scheduler) {
  parts_->track(scheduler_object(name, scheduler));
}

void Checkpointer::track(const std::string& name, const ResumableSampler& sampler) {
  parts_->track(sampler_object(name, sampler.cursor_));
}

void Checkpointer::track(const std::string& name, const at::Generator& generator) {
  parts_->track(generator_object(name, generator));
}

void Checkpointer::track(const std::string& name, Stateful& object) { parts_->track(stateful_object(name, object)); }

void Checkpointer::track_described(const std::string& name, std::function<void(State&)> describe) {
  parts_->track(described_object(name, std::move(describe)));
}

void Checkpointer::track_optimizer(const std::string& model, const std::string& name,
                                   torch::optim::Optimizer& optimizer) {
  parts_->track_optimizer(model, name, optimizer);
}

void Checkpointer::track_optimizer(const std::string& model, const std::string& name, Stateful& optimizer) {
  parts_->track_optimizer(model, name, optimizer);
}

void Checkpointer::attach(const std::string& model, const std::string& file_name, std::string contents) {
  parts_->registry.attach({model, file_name, std::move(contents)});
}

void Checkpointer::export_names(const std::string& model, std::function<std::string(const std::string&)> name_of) {
  parts_->registry.model(model).export_name = std::move(name_of);
}

Start Checkpointer::resume() { return parts_->engine.resume(); }

void Checkpointer::load_weights(const std::filesystem::path& checkpoint, const std::string& model) {
  parts_->engine.load_weights(checkpoint, model);
}

void Checkpointer::set_progress(const Progress& progress) { parts_->engine.set_progress(progress); }

void Checkpointer::before_update() { parts_->engine.before_update(); }

StepResult Checkpointer::end_step(const Step& step) {
  parts_->registry.note_step();
  return parts_->engine.end_step(step);
}

void Checkpointer::save(const std::string& stream) { parts_->engine.save(stream); }

void Checkpointer::finish() { parts_->engine.finish(); }

void Checkpointer::on_saved(std::function<void(const SaveStats&)> listener) {
  parts_->engine.on_saved(std::move(listener));
}

void Checkpointer::keep_file(const std::string& name, std::function<std::string()> contents) {
  parts_->engine.keep_file(name, std::move(contents));
}

Progress Checkpointer::progress() const { return parts_->engine.progress(); }

const std::filesystem::path& Checkpointer::dir() const { return parts_->engine.dir(); }

bool Checkpointer::resumable() const { return parts_->engine.resumable(); }

std::vector<std::string> Checkpointer::saving() const { return parts_->engine.saving(); }

}  // namespace cairn
