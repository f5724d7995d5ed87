#pragma once

namespace cairn {

void measure_planning();
void measure_convert_memory();

}  // namespace cairn
