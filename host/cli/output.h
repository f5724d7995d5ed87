// Results, on stdout. Control characters are escaped, since names in a checkpoint may come from anyone.
#pragma once

#include <string>
#include <vector>

#include "cairn/progress.h"

namespace cairn::cli {

using Row = std::vector<std::string>;

void print_line(const std::string& line = {});
/// Lines up the columns.
void print_table(const std::vector<Row>& rows, const std::string& indent = {});

std::string format_metrics(const Metrics& metrics);

}  // namespace cairn::cli
