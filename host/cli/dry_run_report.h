#pragma once

#include "entry_points.h"

namespace cairn::cli {

/// The report of `cairn train --dry-run`.
void print_forecast(const trainer::Job& job, const trainer::Forecast& forecast);

}  // namespace cairn::cli
