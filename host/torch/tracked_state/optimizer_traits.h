// What each of LibTorch's optimizers keeps. `options` visits its hyperparameters. `slots` visits its tensors, and says
// for each whether step() needs it to exist once the parameter has any state.
#pragma once

#include <torch/optim.h>

namespace cairn::stock {

struct Sgd {
  using Options = torch::optim::SGDOptions;
  using ParamState = torch::optim::SGDParamState;
  static constexpr const char* kName = "SGD";

  static void options(Options& o, const auto& visit) {
    visit("lr", o.lr());
    visit("momentum", o.momentum());
    visit("dampening", o.dampening());
    visit("weight_decay", o.weight_decay());
    visit("nesterov", o.nesterov());
  }
  static void slots(ParamState& s, const Options& /*o*/, const auto& visit) {
    visit("momentum_buffer", s.momentum_buffer(), true);
  }
};

template <typename OptionsType, typename StateType>
struct AdamFamily {
  using Options = OptionsType;
  using ParamState = StateType;
  static constexpr const char* kName = std::is_same_v<Options, torch::optim::AdamOptions> ? "Adam" : "AdamW";

  static void options(Options& o, const auto& visit) {
    visit("lr", o.lr());
    visit("beta1", std::get<0>(o.betas()));
    visit("beta2", std::get<1>(o.betas()));
    visit("eps", o.eps());
    visit("weight_decay", o.weight_decay());
    visit("amsgrad", o.amsgrad());
  }
  static void slots(ParamState& s, const Options& o, const auto& visit) {
    visit("exp_avg", s.exp_avg(), true);
    visit("exp_avg_sq", s.exp_avg_sq(), true);
    visit("max_exp_avg_sq", s.max_exp_avg_sq(), o.amsgrad());
  }
};

struct Rmsprop {
  using Options = torch::optim::RMSpropOptions;
  using ParamState = torch::optim::RMSpropParamState;
  static constexpr const char* kName = "RMSprop";

  static void options(Options& o, const auto& visit) {
    visit("lr", o.lr());
    visit("alpha", o.alpha());
    visit("eps", o.eps());
    visit("weight_decay", o.weight_decay());
    visit("momentum", o.momentum());
    visit("centered", o.centered());
  }
  static void slots(ParamState& s, const Options& o, const auto& visit) {
    visit("square_avg", s.square_avg(), true);
    visit("momentum_buffer", s.momentum_buffer(), o.momentum() > 0);
    visit("grad_avg", s.grad_avg(), o.centered());
  }
};

struct Adagrad {
  using Options = torch::optim::AdagradOptions;
  using ParamState = torch::optim::AdagradParamState;
  static constexpr const char* kName = "Adagrad";

  static void options(Options& o, const auto& visit) {
    visit("lr", o.lr());
    visit("lr_decay", o.lr_decay());
    visit("weight_decay", o.weight_decay());
    visit("initial_accumulator_value", o.initial_accumulator_value());
    visit("eps", o.eps());
  }
  static void slots(ParamState& s, const Options& /*o*/, const auto& visit) { visit("sum", s.sum(), true); }
};

/// Its state is not by parameter: see lbfgs.h.
struct Lbfgs {
  using Options = torch::optim::LBFGSOptions;
  using ParamState = torch::optim::LBFGSParamState;
  static constexpr const char* kName = "LBFGS";

  static void options(Options& o, const auto& visit) {
    visit("lr", o.lr());
    visit("max_iter", o.max_iter());
    visit("tolerance_grad", o.tolerance_grad());
    visit("tolerance_change", o.tolerance_change());
    visit("history_size", o.history_size());
  }
};

}  // namespace cairn::stock
