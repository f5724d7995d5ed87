#include "examples/fixture.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <sstream>

namespace cairn::test {
namespace {

nlohmann::json safetensors_header(const std::filesystem::path& file) {
  const std::string bytes = read_file(file);
  uint64_t size = 0;
  std::memcpy(&size, bytes.data(), sizeof size);
  nlohmann::json header = nlohmann::json::parse(bytes.substr(sizeof size, size));
  header.erase("__metadata__");
  return header;
}

}  // namespace

nlohmann::json ExampleTest::inspect(const std::string& checkpoint) const {
  const Outcome outcome = run(cairn_command({"inspect", checkpoint, "--json"}), folder_.path());
  EXPECT_EQ(outcome.status, 0) << outcome;
  return nlohmann::json::parse(outcome.out);
}

std::map<std::string, ExampleTest::Stored> ExampleTest::stored(const std::string& checkpoint,
                                                               const std::string& prefix) const {
  std::map<std::string, Stored> tensors;
  const nlohmann::json files = inspect(checkpoint).at("files");
  for (const nlohmann::json& file : files) {
    const std::string name = file.at("name");
    if (!name.starts_with(prefix) || !name.ends_with(".safetensors")) continue;
    const nlohmann::json header = safetensors_header(folder_ / checkpoint / name);
    for (const auto& [key, tensor] : header.items()) {
      int64_t elements = 1;
      for (const int64_t extent : tensor.at("shape")) elements *= extent;
      tensors[key].elements += elements;
      tensors[key].writers.insert(file.at("rank").get<int>());
    }
  }
  return tensors;
}

testing::AssertionResult ExampleTest::identical(const std::string& first, const std::string& second) const {
  const Outcome outcome = run(cairn_command({"diff", first, second}), folder_.path());
  return testing::AssertionResult(outcome.status == 0) << outcome;
}

std::vector<double> printed(const Outcome& outcome, const std::string& prefix) {
  std::vector<double> numbers;
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(prefix)) numbers.push_back(std::stod(line.substr(line.rfind(' '))));
  }
  return numbers;
}

}  // namespace cairn::test
