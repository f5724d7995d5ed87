// Results, on stdout. Control characters are escaped, since names in a checkpoint may come from anyone.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "cairn/progress.h"

namespace cairn::cli {

using Row = std::vector<std::string>;

void print_line(const std::string& line = {});
void print_json(const nlohmann::json& json);
/// Lines up the columns.
void print_table(const std::vector<Row>& rows, const std::string& indent = {});

std::string format_metrics(const Metrics& metrics);

}  // namespace cairn::cli
