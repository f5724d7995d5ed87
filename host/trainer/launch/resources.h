// This process's share of the machine.
#pragma once

#include <cstdint>

namespace cairn::trainer {

/// The cores that this process may use, divided among the ranks on this machine. It ignores the load,
/// because the thread count decides the order of sums, and so the last bits of every result.
int default_thread_count();

/// The most memory that this process has had resident, in bytes.
int64_t peak_memory();

}  // namespace cairn::trainer
