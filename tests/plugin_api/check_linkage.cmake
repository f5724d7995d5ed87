# Fails unless the plugin LIBRARY exports only its entry, and needs neither LibTorch, CUDA nor the host.
execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${NM}" --dynamic --defined-only "${LIBRARY}"
  OUTPUT_VARIABLE symbols OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT symbols MATCHES "^[0-9a-f]+ T cairn_plugin_entry$")
  message(FATAL_ERROR "${LIBRARY} must export cairn_plugin_entry alone, but exports:\n${symbols}")
endif()

execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${READELF}" --dynamic "${LIBRARY}" OUTPUT_VARIABLE dynamic)
string(REGEX MATCHALL "\\(NEEDED\\)[^\n]*" needed "${dynamic}")
if(NOT needed OR needed MATCHES "torch|c10|cuda|cairn")
  message(FATAL_ERROR "${LIBRARY} must need the C library, and no LibTorch, CUDA or Cairn:\n${dynamic}")
endif()
