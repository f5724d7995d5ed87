#include "output.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace cairn::cli {

void print_line(const std::string& line) {
  fmt::print("{}\n", printable(line));
  std::fflush(stdout);
}

void print_json(const nlohmann::json& json) {
  fmt::print("{}\n", json.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace));
  std::fflush(stdout);
}

void print_table(const std::vector<Row>& rows, const std::string& indent) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  for (const Row& row : rows) {
    std::string line = indent;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}", printable(row[i]), widths[i] + 2);
    print_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

std::string format_metrics(const Metrics& metrics) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : metrics) parts.push_back(fmt::format("{}={:.4g}", name, value));
  return join(parts, " ");
}

}  // namespace cairn::cli
