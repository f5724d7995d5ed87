#include "load/refusals.h"

#include "base/fail.h"
#include "base/text.h"
#include "cairn/model_files.hpp"

namespace cairn {
namespace {

constexpr const char* kStartFromWeights = R"(To start from its weights, set resume.mode = "weights".)";

std::string advice_on_mismatch(LoadMode mode, const std::optional<Imported>& imported) {
  std::string partial = "To load what does fit, set resume.partial = true.";
  if (mode == LoadMode::weights) return partial;
  if (!imported) {
    return partial +
           " The run then keeps this checkpoint, but prunes older ones as usual, so give a new model another run.dir "
           "instead.";
  }
  std::string advice = partial + " " + kStartFromWeights;
  if (imported->left_over.empty()) return advice;
  return fmt::format(
      "Nothing has taken these keys of it: {}. A tracked model or object takes the key of its own name.\n{}",
      join_some(imported->left_over, kMostKeysNamed), advice);
}

}  // namespace

void refuse_to_resume(const Checkpoint& checkpoint) {
  std::vector<std::string> files = checkpoint.folder().names();
  std::erase_if(files, [](const std::string& file) { return kind_of_file(file) != FileKind::trainer_state; });
  if (files.empty()) {
    fail(Kind::usage, "{} has only weights, and resuming needs optimizer state and counters too. {}",
         checkpoint.path().string(), kStartFromWeights);
  }
  fail(Kind::usage,
       "{} has another trainer's state ({}), which Cairn does not read beside safetensors weights. Under "
       "transformers' Trainer, give the folder as resume_from_checkpoint. Otherwise put the weights and that state "
       "into one file with torch.save, as docs/moving.md shows. {}",
       checkpoint.path().string(), join_some(files), kStartFromWeights);
}

void refuse_other_names(const Path& path, const std::vector<std::string>& problems,
                        const std::vector<std::string>& unused) {
  fail(Kind::mismatch,
       "{} does not fit, so nothing was loaded: it has none of the model's names.\n  {}\n  It has {}\nIf its names "
       "have a prefix, PATH#KEY.PREFIX takes that off in a PyTorch file. Load an adapter with peft, onto its base.",
       path.string(), join_some(problems, 3), join_some(unused, 3));
}

void refuse_mismatch(const Path& path, const std::vector<std::string>& problems, LoadMode mode,
                     const std::optional<Imported>& imported) {
  fail(Kind::mismatch, "{} does not fit, so nothing was loaded:\n  {}\n{}", path.string(), join(problems, "\n  "),
       advice_on_mismatch(mode, imported));
}

}  // namespace cairn
