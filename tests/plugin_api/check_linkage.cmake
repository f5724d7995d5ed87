# Fails unless the plugin LIBRARY exports only its entry, stays loaded, and needs only the C and C++ runtimes and the
# libraries that MAY_NEED lists, as in "zstd|hwy".
execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${NM}" --dynamic --defined-only "${LIBRARY}"
  OUTPUT_VARIABLE symbols OUTPUT_STRIP_TRAILING_WHITESPACE)
if(NOT symbols MATCHES "^[0-9a-f]+ T cairn_(plugin|storage)_entry$")
  message(FATAL_ERROR "${LIBRARY} must export its entry alone, but exports:\n${symbols}")
endif()

execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${READELF}" --dynamic "${LIBRARY}" OUTPUT_VARIABLE dynamic)
if(NOT dynamic MATCHES "NODELETE")
  message(FATAL_ERROR "${LIBRARY} must be linked with -z nodelete:\n${dynamic}")
endif()

set(allowed c m dl pthread "stdc\\+\\+" gcc_s ${MAY_NEED})
list(JOIN allowed "|" allowed)
string(REGEX MATCHALL "\\(NEEDED\\)[^\n]*" needed "${dynamic}")
if(NOT needed)
  message(FATAL_ERROR "${LIBRARY} should need the C library at least:\n${dynamic}")
endif()
list(FILTER needed EXCLUDE REGEX "\\[(ld-linux[^.]*|lib(${allowed}))\\.so")
if(needed)
  message(FATAL_ERROR "${LIBRARY} needs what it may not: ${needed}")
endif()
