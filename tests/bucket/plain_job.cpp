// plain_job STEPS ELEMENTS KEY=VALUE... trains one rank with no LibTorch, so that it starts in milliseconds. It saves
// the step that it resumes once more, and prints "resumed N" and "committed N".
#include "core/plain_job.h"

#include <iostream>

int main(int argc, char** argv) try {
  using namespace cairn;
  const std::vector<std::string> words(argv, argv + argc);
  test::PlainJob job(Config::load("/dev/null", {words.begin() + 3, words.end()}));
  job.state.add({.model = "default", .name = "large", .shape = {std::stoll(words.at(2))}});
  job.engine.on_saved([](const SaveStats& saved) { std::cout << "committed " << saved.step << '\n' << std::flush; });
  const int64_t start = job.engine.resume().step;
  if (job.weight() != static_cast<float>(start)) throw std::runtime_error("it has loaded another step's weights");
  std::cout << "resumed " << start << '\n' << std::flush;
  if (start > 0) job.engine.save("");
  job.train_to(start + std::stoll(words.at(1)));
  job.engine.finish();
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
