/* The headers as strict C11. */
#include "pins.h"
