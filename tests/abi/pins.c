/* The headers as strict C11. */
#include "pins.h"

#include "storage_pins.h"
