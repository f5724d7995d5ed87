#include "end_to_end/fixture.h"

#include <nlohmann/json.hpp>
#include <sstream>

namespace cairn::test {
namespace {

constexpr const char* kConfig = R"([run]
seed = 3
timeout = 60

[model]
architecture = "gpt2"
layers = 2
hidden_size = 16
intermediate_size = 22
heads = 4
dropout = 0.1

[data]
path = "corpus.txt"
sequence_length = 8
batch_size = 7
micro_batch_size = 2
log_samples = true

[train]
steps = 10
threads = 1

[optimizer]
lr = 1e-2
warmup_steps = 2

[checkpoint.state]
plugin = "zero_sharded"
every = { steps = 4 }
)";

/// 24 samples of 8 tokens, and the last one's final target.
std::string corpus() {
  std::string text;
  for (int number = 1; text.size() < 200; ++number) text += std::to_string(number * number) + " stones, ";
  return text.substr(0, 24 * 8 + 1);
}

std::vector<nlohmann::json> parse_lines(const std::string& text) {
  std::vector<nlohmann::json> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(nlohmann::json::parse(line));
  return lines;
}

}  // namespace

Settings operator+(Settings first, const Settings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Command Training::command() const {
  Command arguments{"train", "run.toml", "--set", "run.dir=" + dir};
  for (const std::string& setting : settings) arguments.insert(arguments.end(), {"--set", setting});
  if (ranks > 1) arguments.insert(arguments.end(), {"--nproc", std::to_string(ranks)});
  if (stop_after) arguments.insert(arguments.end(), {"--stop-after", std::to_string(*stop_after)});
  return cairn_command(arguments);
}

TrainingTest::TrainingTest() {
  write_file(folder_ / "run.toml", kConfig);
  write_file(folder_ / "corpus.txt", corpus());
}

std::string TrainingTest::metrics(const std::string& dir) const {
  std::string text = read_file(folder_ / dir / "metrics.jsonl");
  for (size_t at = 0; (at = text.find(R"(,"saves":)", at)) != std::string::npos;) {
    text.replace(at, text.find('\n', at) - at, "}");
  }
  return text;
}

std::vector<double> TrainingTest::column(const std::string& dir, const std::string& key) const {
  std::vector<double> values;
  for (const auto& line : parse_lines(metrics(dir))) {
    if (line.contains(key)) values.push_back(line[key]);
  }
  return values;
}

std::vector<int64_t> TrainingTest::samples(const std::string& dir) const {
  std::vector<int64_t> all;
  for (const auto& line : parse_lines(metrics(dir))) {
    for (const auto& sample : line.at("samples")) all.push_back(sample);
  }
  return all;
}

std::vector<std::string> TrainingTest::checkpoints(const std::string& stream_dir) const {
  if (!exists(folder_ / stream_dir)) return {};
  std::vector<std::string> names = names_in(folder_ / stream_dir);
  std::erase_if(names,
                [](const std::string& name) { return name == "latest" || name == "best" || name.starts_with('.'); });
  return names;
}

}  // namespace cairn::test
