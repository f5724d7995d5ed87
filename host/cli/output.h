// Results, on stdout. Control characters are escaped, since names in a checkpoint may come from anyone.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <utility>
#include <vector>

#include "manifest/manifest.h"
#include "terminal/terminal.h"

namespace cairn::cli {

struct Cell {
  Cell(const char* words) : text(words) {}
  Cell(std::string words, Style look = Style::plain) : text(std::move(words)), style(look) {}
  /// Lines up on the right.
  static Cell number(std::string text);

  std::string text;
  Style style = Style::plain;
  bool is_number = false;
};
using Row = std::vector<Cell>;

/// All of these throw if stdout cannot be written.
void print_line(const std::string& line = {}, Style style = Style::plain);
void print_json(const nlohmann::json& json);
/// Lines up the columns.
void print_table(const std::vector<Row>& rows, const std::string& indent = {});
/// What `convert` and `unpack` have made.
void print_written(const Path& destination, const Manifest& manifest, const std::string& remark = {});

inline constexpr size_t kColumnGap = 2;
std::vector<size_t> column_widths(const std::vector<Row>& rows);
/// Makes the first row stand out.
std::vector<Row> with_heading(std::vector<Row> rows);

/// The checkpoint's metrics, with a remark if they were measured before the weights were cast.
std::string format_metrics(const Summary& summary);
/// How many times smaller the files are than their tensors: "1.49x".
std::string format_ratio(uint64_t tensor_bytes, uint64_t file_bytes);
/// A manifest's time, in the local zone and to the minute.
std::string format_time(const std::string& utc);

}  // namespace cairn::cli
