#include "output.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/text.h"

namespace cairn::cli {
namespace {

void put_line(const std::string& text) {
  if (std::puts(text.c_str()) < 0 || std::fflush(stdout) != 0) {
    fail(Kind::io, "cannot write to stdout: {}", std::strerror(errno));
  }
}

}  // namespace

Cell Cell::number(std::string text) {
  Cell cell(std::move(text));
  cell.is_number = true;
  return cell;
}

void print_line(const std::string& line, Style style) { put_line(styled(printable(line), style, STDOUT_FILENO)); }

void print_json(const nlohmann::json& json) {
  put_line(json.dump(2, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace));
}

std::vector<size_t> column_widths(const std::vector<Row>& rows) {
  std::vector<size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i].text).size());
  }
  return widths;
}

void print_table(const std::vector<Row>& rows, const std::string& indent) {
  const std::vector<size_t> widths = column_widths(rows);
  for (const Row& row : rows) {
    std::string line = indent;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string text = printable(row[i].text);
      // fmt counts the columns that the characters take, and not their bytes.
      const std::string padding(fmt::formatted_size("{:{}}", text, widths[i]) - text.size(), ' ');
      const std::string shown = styled(text, row[i].style, STDOUT_FILENO);
      line.append(row[i].is_number ? padding + shown : shown + padding).append(kColumnGap, ' ');
    }
    put_line(line.erase(line.find_last_not_of(' ') + 1));
  }
}

void print_written(const Path& destination, const Manifest& manifest, const std::string& remark) {
  print_line(fmt::format("wrote {} ({}, {}){}", destination.string(), count_of(manifest.files.size(), "file"),
                         format_size(manifest.bytes), remark));
}

std::vector<Row> with_heading(std::vector<Row> rows) {
  for (Cell& cell : rows.front()) cell.style = Style::bold;
  return rows;
}

std::string format_metrics(const Summary& summary) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : summary.metrics) parts.push_back(fmt::format("{}={:.4g}", name, value));
  if (!summary.metrics_dtype.empty()) {
    parts.push_back(fmt::format("(measured on {} weights, before the cast)", summary.metrics_dtype));
  }
  return join(parts, " ");
}

std::string format_ratio(uint64_t tensor_bytes, uint64_t file_bytes) {
  if (file_bytes == 0) return {};
  return fmt::format("{:.2f}x", static_cast<double>(tensor_bytes) / static_cast<double>(file_bytes));
}

std::string format_time(const std::string& utc) {
  std::tm parts{};
  if (strptime(utc.c_str(), "%FT%TZ", &parts) == nullptr) return utc;
  const std::time_t time = timegm(&parts);
  return fmt::format("{:%F %R}", *localtime_r(&time, &parts));
}

}  // namespace cairn::cli
