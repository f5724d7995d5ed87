#include "loop/step_lines.h"

#include <nlohmann/json.hpp>

namespace cairn::trainer {

bool is_after(const std::string& line, int64_t step) {
  const auto json = nlohmann::json::parse(line, nullptr, /*allow_exceptions=*/false);
  return json.contains("step") && json["step"] > step;
}

}  // namespace cairn::trainer
