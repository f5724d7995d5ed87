// train.freeze, beside a model that freezes nothing.
#include <gmock/gmock.h>

#include <array>

#include "job.h"
#include "parallel/adamw.h"
#include "support/errors.h"
#include "support/files.h"

namespace cairn::trainer {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using Settings = std::vector<std::string>;

Job small_job(const test::TemporaryFolder& folder, const Settings& settings) {
  test::write_file(folder / "corpus.txt", "Stone upon stone marks the way over the hill.");
  test::write_file(folder / "run.toml",
                   "[model]\narchitecture = 'gpt2'\nlayers = 3\nhidden_size = 8\nheads = 2\ntie_embeddings = true\n"
                   "[data]\nsequence_length = 4\nbatch_size = 4\nmicro_batch_size = 3\npath = '" +
                       (folder / "corpus.txt").string() + "'\n[train]\nsteps = 1\n[optimizer]\nweight_decay = 0.5\n");
  return Job::load(folder / "run.toml", settings, {});
}

struct SmallRun {
  explicit SmallRun(const Settings& settings) : job(small_job(folder, settings)) { optimizer.set_lr(0.1); }

  double compute_gradients() { return model.compute_gradients(job.data.training, std::array<int64_t, 4>{0, 1, 2, 3}); }

  Piece piece(const std::string& name) const {
    const at::Tensor parameter = model.module().named_parameters()[name];
    const std::vector<Piece> pieces = model.pieces();
    return *std::ranges::find_if(pieces, [&](const Piece& one) { return one.parameter.is_same(parameter); });
  }

  Settings frozen_names() const {
    Settings names;
    for (const auto& item : model.module().named_parameters()) {
      if (!item.value().requires_grad()) names.push_back(item.key());
    }
    return names;
  }

  test::TemporaryFolder folder;
  Job job;
  Collectives alone{{}, /*timeout=*/0};
  ParallelModel model{job.config, alone};
  AdamW optimizer{model, job.config};
};

/// One step trains the rest as if nothing were frozen, and leaves the frozen parameters alone.
void expect_a_plain_step_of_the_rest(const Settings& layout, const std::string& patterns) {
  SmallRun plain(layout);
  SmallRun part({layout[0], layout[1], "train.freeze=" + patterns});
  std::map<std::string, at::Tensor> before;
  for (const std::string& name : part.model.module().named_parameters().keys()) {
    before[name] = plain.piece(name).weight.clone();
  }
  EXPECT_EQ(part.compute_gradients(), plain.compute_gradients());
  const double norm = part.model.clip_gradients(0);
  plain.optimizer.step();
  part.optimizer.step();

  double squared_norm = 0;
  for (const auto& [name, weight] : before) {
    const Piece piece = part.piece(name);
    if (piece.is_frozen()) {
      EXPECT_TRUE(piece.weight.equal(weight)) << name;
      EXPECT_FALSE(piece.master.defined() || piece.gradient.defined() || piece.parameter.grad().defined()) << name;
      continue;
    }
    const Piece reference = plain.piece(name);
    EXPECT_TRUE(piece.gradient.equal(reference.gradient)) << name;
    EXPECT_TRUE(piece.weight.equal(reference.weight)) << name;
    if (name != "lm_head.weight") squared_norm += reference.gradient.square().sum().item<double>();
  }
  EXPECT_GT(norm, 0);
  EXPECT_NEAR(norm * norm, squared_norm, 1e-5 * squared_norm);
}

TEST(Freeze, TrainsTheRestAsBeforeAndLeavesWhatIsFrozenAlone) {
  const Settings choices{"['*.w?e.*']",
                         "['*.h.1.*']",
                         "['*.w?e.*', '*.h.[01].*', '*.ln_f.*']",
                         "['*.h.*', '*.w?e.*']",
                         "['*.h.*', '*.ln_f.*', '*.wte.*']",
                         "['*.weight']"};
  for (const std::string strategy : {"ddp", "zero1", "zero2", "zero3"}) {
    for (const std::string precision : {"fp32", "bf16"}) {
      for (const std::string& patterns : choices) {
        SCOPED_TRACE(testing::Message() << strategy << " " << precision << " " << patterns);
        expect_a_plain_step_of_the_rest({"train.strategy=" + strategy, "train.precision=" + precision}, patterns);
      }
    }
  }
}

TEST(Freeze, TakesATiedWeightUnderEitherName) {
  for (const std::string name : {"lm_head.weight", "transformer.wte.weight"}) {
    EXPECT_THAT(SmallRun({"train.freeze=" + name}).frozen_names(),
                ElementsAre("transformer.wte.weight", "lm_head.weight"));
  }
  EXPECT_THAT(SmallRun({"train.freeze=lm_head.weight", "model.tie_embeddings=false"}).frozen_names(),
              ElementsAre("lm_head.weight"));
}

std::string error_of_freezing(const std::string& patterns) {
  return test::usage_error_of([&] { SmallRun({"train.freeze=" + patterns}); });
}

TEST(Freeze, RefusesAPatternThatMatchesNothingAndSuggestsOneThatDoes) {
  const std::map<std::string, std::string> meant{{"transformer.h.1", "transformer.h.1.*"},
                                                 {"bias", "*bias"},
                                                 {"wte", "*wte.*"},
                                                 {"lm_haed.weight", "lm_head.weight"}};
  for (const auto& [wrong, right] : meant) {
    EXPECT_THAT(error_of_freezing("['*.wpe.*', '" + wrong + "']"),
                AllOf(HasSubstr("train.freeze has the pattern '" + wrong), HasSubstr("Did you mean '" + right + "'?")));
    EXPECT_FALSE(SmallRun({"train.freeze=['" + right + "']"}).frozen_names().empty());
  }
  EXPECT_THAT(error_of_freezing("['*embed*']"), HasSubstr("The names are transformer.wte.weight"));
}

TEST(Freeze, RefusesAPatternThatWouldNotMatchWhatItSeemsTo) {
  EXPECT_THAT(error_of_freezing("['*.h.[0-11].*']"), HasSubstr("one of single digits"));
  EXPECT_THAT(error_of_freezing("'[*wte*]'"), HasSubstr("looks like a list"));
  EXPECT_THAT(error_of_freezing("'*wte*,*wpe*'"), HasSubstr("looks like a list"));
  EXPECT_EQ(SmallRun({"train.freeze=['*.[0-9].*']"}).frozen_names(),
            SmallRun({"train.freeze=['transformer.h.*']"}).frozen_names());
}

TEST(Freeze, RefusesToLeaveNothingToTrain) {
  EXPECT_THAT(error_of_freezing("['*']"), HasSubstr("nothing to train"));
  // The head is frozen along with the embedding.
  EXPECT_THAT(error_of_freezing("['transformer.*']"), HasSubstr("nothing to train"));
}

}  // namespace
}  // namespace cairn::trainer
