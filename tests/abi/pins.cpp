// The headers as strict C++20, and the wrapper too.
#include "pins.h"

#include "cairn/plugin.hpp"
