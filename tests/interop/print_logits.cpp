// print_logits MODEL_FOLDER WEIGHTS TOKEN...
//
// Writes the trainer's logits for one sequence to stdout, as raw fp32. MODEL_FOLDER gives the
// architecture. WEIGHTS is anything that Cairn can load.
//
// With only MODEL_FOLDER, it writes the names of the parameters, in the order that the trainer's optimizer has them.
#include <algorithm>
#include <iostream>

#include "cairn/checkpointer.h"
#include "config/hugging_face.h"
#include "parallel/parallel_model.h"

int main(int argc, char** argv) try {
  using namespace cairn;
  if (argc < 4 && argc != 2) throw std::invalid_argument("usage: print_logits MODEL_FOLDER [WEIGHTS TOKEN...]");
  std::vector<int64_t> tokens;
  for (int index = 3; index < argc; ++index) tokens.push_back(std::stoll(argv[index]));

  const trainer::Collectives alone({}, /*timeout=*/0);
  trainer::ParallelModel model({.model = trainer::read_config_json(argv[1])}, alone);
  if (argc == 2) {
    const auto parameters = model.module().named_parameters().pairs();
    for (const trainer::Piece& piece : model.pieces()) {
      const auto is_its_own = [&](const auto& named) { return named.second.is_same(piece.parameter); };
      std::cout << std::ranges::find_if(parameters, is_its_own)->first << '\n';
    }
    return 0;
  }
  Checkpointer checkpoints(Config{.dir = "print-logits"});
  checkpoints.track("default", model.module());
  checkpoints.resume();
  checkpoints.load_weights(argv[2]);

  const at::Tensor logits = model.logits(torch::tensor(tokens).unsqueeze(0)).contiguous();
  std::cout.write(static_cast<const char*>(logits.data_ptr()), static_cast<std::streamsize>(logits.nbytes()));
  return std::cout.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
