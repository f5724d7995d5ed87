#include "binding/session.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding/describer.h"
#include "binding/on_caller.h"
#include "binding/python_group.h"
#include "config/read_config.h"
#include "engine/engine.h"
#include "group/alike.h"

namespace cairn::python {
namespace {

using Counters = std::tuple<int64_t, int64_t, int64_t, int64_t>;

Counters counters_of(const Progress& progress) {
  return {progress.step, progress.epoch, progress.epoch_step, progress.episode};
}

Config config_from(const nb::bytes& source, bool is_file, const std::vector<std::string>& overrides) {
  const std::string text = from_bytes(source);
  return is_file ? Config::load(text, overrides) : read_library_config(Table::parse(text, overrides));
}

class Session {
 public:
  Session(const nb::bytes& config, bool is_file, const std::vector<std::string>& overrides)
      : config_(config_from(config, is_file, overrides)) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  // Only a forked child, or a process that is exiting, has not called close(). Neither can wait for the engine.
  ~Session() { std::ignore = parts_.release(); }

  double timeout() const { return config_.timeout; }
  bool handles_signals() const { return config_.handle_signals; }
  bool exports_own_tokenizer() const {
    return std::ranges::any_of(config_.streams, [](const Stream& stream) {
      const auto names = [&](const char* option) { return stream.options.contains(option); };
      return stream.plugin == "hf_export" && !names("tokenizer") && !names("processor") && !names("base_model");
    });
  }
  void interrupt() { interrupt_->set(); }

  // These take little time, and keep the GIL.

  void track(const std::string& name, nb::callable describe) {
    require_unstarted(name);
    parts_->registry.add({.name = name, .parts = {part_of(std::move(describe), *interrupt_)}});
  }

  void track_model(const std::string& name, nb::callable describe, nb::callable outline) {
    require_unstarted(name);
    // Python's own functions hold the module.
    parts_->registry.add({.name = name,
                          .module = true,
                          .parts = {part_of(std::move(describe), *interrupt_)},
                          .make_outline = outline_from(std::move(outline), *interrupt_)});
  }

  void track_optimizer(const std::string& model, const std::string& name, nb::callable describe) {
    require_unstarted(name);
    TrackedObject changed = parts_->registry.model(model);
    changed.add_named_optimizer(name, part_of(std::move(describe), *interrupt_));
    parts_->registry.replace(std::move(changed));
  }

  void attach(const std::string& model, const std::string& name, const nb::bytes& contents, bool nested) {
    parts_->registry.attach({model, name, from_bytes(contents)}, nested);
  }

  void inherit(const std::string& model, const std::string& name, const nb::bytes& contents) {
    engine().inherit({{model, name, from_bytes(contents)}});
  }

  Counters progress() { return counters_of(engine().progress()); }
  nb::bytes dir() { return to_bytes(engine().dir().string()); }

  bool is_overlapping() const { return parts_ && parts_->engine && parts_->engine->is_overlapping(); }

  /// before_update(), unless that would have to wait.
  bool try_before_update() {
    if (engine().update_may_wait()) return false;
    engine().before_update();
    return true;
  }

  nb::list take_saves() {
    nb::list saves;
    for (const SaveStats& saved : std::exchange(saves_, {})) {
      nb::list pruned;
      for (const Path& path : saved.pruned) pruned.append(to_bytes(path.string()));
      saves.append(nb::make_tuple(saved.stream, saved.step, to_bytes(saved.path.string()), saved.bytes,
                                  saved.blocked_seconds, saved.commit_seconds, pruned));
    }
    return saves;
  }

  // These wait, and release the GIL meanwhile.

  void open(int rank, int size, nb::object steps, nb::object commits, nb::callable connect_local,
            nb::callable run_on_caller, nb::callable find_generators) {
    const Mesh mesh{.data = size};
    parts_ = std::make_unique<Parts>(interrupt_,
                                     Registry(mesh, rank, config_.seed, generators_from(std::move(find_generators))));
    Group& step_group = parts_->step_group.emplace(rank, size, std::move(steps), *interrupt_);
    Group& commit_group = parts_->commit_group.emplace(rank, size, std::move(commits), *interrupt_);
    OnCaller& tracked = parts_->tracked.emplace(parts_->registry, std::move(run_on_caller));
    const auto connect_local_group = [&]() -> Group& {
      call_python([&] { parts_->local_group.emplace(rank, size, connect_local(), *interrupt_); });
      return *parts_->local_group;
    };
    const WithoutGil waiting;
    parts_->engine.emplace(config_, mesh, step_group, commit_group, tracked,
                           EngineServices{.connect_local_group = connect_local_group});
    engine().on_saved([this](const SaveStats& saved) { saves_.push_back(saved); });
  }

  void close(bool keep_snapshots) {
    const WithoutGil waiting;
    if (keep_snapshots) engine().keep_snapshots();
    parts_.reset();
  }

  nb::tuple resume() {
    const Start start = without_gil([&] { return engine().resume(); });
    return nb::make_tuple(counters_of(start), to_bytes(start.checkpoint.string()), start.finished);
  }

  void load_weights(const nb::bytes& checkpoint, const std::string& model) {
    const Path path = from_bytes(checkpoint);
    without_gil([&] { engine().load_weights(path, model); });
  }

  void set_progress(int64_t step, int64_t epoch, int64_t epoch_step, int64_t episode) {
    without_gil([&] { engine().set_progress({step, epoch, epoch_step, episode}); });
  }

  void before_update() {
    without_gil([&] { engine().before_update(); });
  }

  void release_tensors() {
    without_gil([&] { engine().release_tensors(); });
  }

  void check_state() {
    without_gil([&] { engine().check_state(); });
  }

  std::pair<bool, int> end_step(bool ends_epoch, bool ends_episode, const Metrics& metrics, bool stop, bool finished) {
    return without_gil([&] {
      // GradScaler skips the optimizer's step after an overflow, and the optimizer's hook with it.
      if (engine().started()) engine().before_update();
      const StepResult result = engine().end_step({ends_epoch, ends_episode, metrics, stop, finished});
      return std::pair(result.stop, result.signal);
    });
  }

  void save(const std::string& stream) {
    without_gil([&] { engine().save(stream); });
  }

  void finish() {
    without_gil([&] { engine().finish(); });
  }

  std::vector<std::pair<uint32_t, std::string>> share_text(const std::string& mine) {
    const WithoutGil waiting;
    std::vector<std::pair<uint32_t, std::string>> texts;
    for (auto& [ranks, text] : distinct_texts(parts_->step_group.value(), mine))
      texts.emplace_back(ranks[0], std::move(text));
    return texts;
  }

 private:
  struct Parts {
    std::shared_ptr<Interrupt> interrupt;  ///< kept alive, in case these outlive the Session
    Registry registry;
    std::optional<PythonGroup> step_group;
    std::optional<PythonGroup> commit_group;
    std::optional<PythonGroup> local_group;
    std::optional<OnCaller> tracked;
    std::optional<Engine> engine;
  };

  template <typename Work>
  static std::invoke_result_t<Work> without_gil(const Work& work) {
    const WithoutGil waiting;
    return work();
  }

  Engine& engine() {
    if (!parts_ || !parts_->engine) fail(Kind::usage, "the Checkpointer is closed");
    return *parts_->engine;
  }

  void require_unstarted(const std::string& name) {
    if (engine().started()) fail(Kind::usage, "track '{}' before resume(), which is what restores it", name);
  }

  CheckedConfig config_;
  std::shared_ptr<Interrupt> interrupt_ = std::make_shared<Interrupt>();
  std::unique_ptr<Parts> parts_;
  std::vector<SaveStats> saves_;
};

}  // namespace

void bind_session(nb::module_& module) {
  nb::class_<Session>(module, "Session")
      .def(nb::init<const nb::bytes&, bool, const std::vector<std::string>&>())
      .def_prop_ro("timeout", &Session::timeout)
      .def_prop_ro("handles_signals", &Session::handles_signals)
      .def_prop_ro("exports_own_tokenizer", &Session::exports_own_tokenizer)
      .def("interrupt", &Session::interrupt)
      .def("track", &Session::track)
      .def("track_model", &Session::track_model)
      .def("track_optimizer", &Session::track_optimizer)
      .def("attach", &Session::attach, nb::arg(), nb::arg(), nb::arg(), nb::arg("nested"))
      .def("inherit", &Session::inherit)
      .def("progress", &Session::progress)
      .def("dir", &Session::dir)
      .def("is_overlapping", &Session::is_overlapping)
      .def("try_before_update", &Session::try_before_update)
      .def("take_saves", &Session::take_saves)
      .def("open", &Session::open, nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg(),
           nb::arg())
      .def("close", &Session::close)
      .def("resume", &Session::resume)
      .def("load_weights", &Session::load_weights)
      .def("set_progress", &Session::set_progress)
      .def("before_update", &Session::before_update)
      .def("release_tensors", &Session::release_tensors)
      .def("check_state", &Session::check_state)
      .def("end_step", &Session::end_step)
      .def("save", &Session::save)
      .def("finish", &Session::finish)
      .def("share_text", &Session::share_text);
}

}  // namespace cairn::python
