#pragma once

namespace cairn {

void measure_planning();
void measure_local_streams();
void measure_convert_memory();
void measure_start_up();
void measure_run_age();

}  // namespace cairn
