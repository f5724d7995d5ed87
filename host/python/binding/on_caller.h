#pragma once

#include "binding/interpreter.h"
#include "state/tracked.h"

namespace cairn::python {

/// The engine runs on a thread of its own, so that the caller's can answer Ctrl-C. This hands the work that runs the
/// user's code back to the caller's thread, whose current GPU, stream and modes that code expects.
class OnCaller final : public Tracked {
 public:
  /// `run_on_caller` is cairn._worker.Worker.run_on_caller.
  OnCaller(Tracked& tracked, nb::callable run_on_caller)
      : tracked_(tracked), run_on_caller_(std::move(run_on_caller)) {}

  std::vector<std::string> names() const override { return tracked_.names(); }
  std::vector<std::string> models() const override { return tracked_.models(); }
  std::vector<Attachment> attachments() const override { return tracked_.attachments(); }
  LocalState capture(const std::vector<std::string>& names) override;
  Restore prepare(const std::vector<std::string>& names, const Stored& stored) override;
  Expected expect() override;

 private:
  void run(const std::function<void()>& work) const;

  Tracked& tracked_;
  Ref run_on_caller_;
};

}  // namespace cairn::python
