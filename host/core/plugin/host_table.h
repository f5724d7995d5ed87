#pragma once

#include "cairn/plugin.h"

namespace cairn {

const cairn_host& host_table();

}  // namespace cairn
