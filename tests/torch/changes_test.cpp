// A save uses the last one's description of a model, and still notices whatever has changed in between.
#include <torch/nn/modules/embedding.h>

#include <nlohmann/json.hpp>

#include "network.h"

namespace cairn::test {
namespace {

using Change = std::function<void(Network&, torch::optim::AdamW&)>;

torch::optim::AdamWParamState& adam_state(torch::optim::AdamW& optimizer, const at::Tensor& parameter) {
  return dynamic_cast<torch::optim::AdamWParamState&>(*optimizer.state().at(parameter.unsafeGetTensorImpl()));
}

const std::map<std::string, Change> kChanges{
    {"other_data", [](auto& n, auto&) { n.embed.set_data(at::ones({5, 3})); }},
    {"other_shape", [](auto& n, auto&) { n.frozen.set_data(n.frozen.view({1, 3})); }},
    {"other_dtype", [](auto& n, auto&) { n.frozen.set_data(n.frozen.view(at::kInt)); }},
    {"other_slot", [](auto& n, auto& o) { adam_state(o, n.embed).exp_avg(at::ones({5, 3})); }},
    {"other_count", [](auto& n, auto& o) { adam_state(o, n.embed).step(9); }},
    {"other_rate", [](auto&, auto& o) { o.param_groups()[0].options().set_lr(0.25); }},
    {"new_buffer", [](auto& n, auto&) { n.register_buffer("seen", at::ones({1})); }},
    {"new_module", [](auto& n, auto&) { n.register_module("more", torch::nn::Embedding(2, 2)); }},
    {"new_slot", [](auto& n, auto& o) { adam_state(o, n.embed).max_exp_avg_sq(at::ones({5, 3})); }},
    {"new_tie", [](auto& n, auto&) { n.norm->running_var.set_data(n.norm->running_mean); }},
    {"new_group", [](auto& n, auto& o) { o.add_param_group(std::vector{n.frozen}); }},
    {"lost_state", [](auto& n, auto& o) { o.state().erase(n.kernel.unsafeGetTensorImpl()); }},
    {"newly_frozen", [](auto& n, auto&) { n.unused.set_requires_grad(false); }}};

/// All that a checkpoint stores of the model.
nlohmann::json model_in(const std::filesystem::path& checkpoint) {
  const nlohmann::json manifest = nlohmann::json::parse(read_file(checkpoint / "cairn.json"));
  nlohmann::json stored{{"catalog", manifest["catalog"]}, {"files", manifest["files"]}};
  for (const auto& [key, value] : manifest["values"].items()) {
    if (key.starts_with("net/")) stored[key] = value;
  }
  return stored;
}

TEST_F(LibraryTest, ALaterSaveStoresWhatAFirstOneWould) {
  for (const auto& [name, change] : kChanges) {
    Network network;
    torch::optim::AdamW optimizer({network.embed, network.kernel, network.transposed, network.unused});
    network.loss().backward();
    optimizer.step();
    const auto open = [&](const std::string& run) {
      config_.dir = folder_ / name / run;
      Checkpointer checkpoints(config_);
      checkpoints.track("net", network, optimizer);
      return checkpoints;
    };
    Checkpointer later = open("later");
    Checkpointer first = open("first");
    later.resume();
    later.save();
    change(network, optimizer);
    first.resume();
    for (Checkpointer* checkpoints : {&later, &first}) {
      checkpoints->end_step();
      checkpoints->save();
    }
    EXPECT_NE(model_in(folder_ / name / "later/a/step-1"), model_in(folder_ / name / "later/a/step-0")) << name;
    EXPECT_EQ(model_in(folder_ / name / "later/a/step-1"), model_in(folder_ / name / "first/a/step-1")) << name;
  }
}

}  // namespace
}  // namespace cairn::test
