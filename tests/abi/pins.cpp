// The headers as strict C++20, and the wrapper too.
#include "pins.h"

#include "cairn/plugin.hpp"
#include "cairn/storage.hpp"
#include "storage_pins.h"
