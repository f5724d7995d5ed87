/* A plugin that is whatever table a test puts here, so that the host can load a class from the test itself. */
#include "cairn/plugin.h"

const cairn_plugin* cairn_relayed_table;

const cairn_plugin* cairn_plugin_entry(void) { return cairn_relayed_table; }
