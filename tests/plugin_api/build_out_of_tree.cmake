# Builds a copy of the plugin NAME in FOLDER against a copy of PLUGIN_API, as its author would.
file(REMOVE_RECURSE "${SCRATCH}")
file(COPY "${FOLDER}/" DESTINATION "${SCRATCH}/source")
file(COPY "${PLUGIN_API}/" DESTINATION "${SCRATCH}/api")
execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${CMAKE_COMMAND}" --no-warn-unused-cli
  -S "${SCRATCH}/source" -B "${SCRATCH}/build" "-DCAIRN_PLUGIN_API=${SCRATCH}/api"
  -G "${GENERATOR}" "-DCMAKE_MAKE_PROGRAM=${MAKE_PROGRAM}"
  "-DCMAKE_C_COMPILER=${C_COMPILER}" "-DCMAKE_CXX_COMPILER=${CXX_COMPILER}")
execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND "${CMAKE_COMMAND}" --build "${SCRATCH}/build")

set(LIBRARY "${SCRATCH}/build/libcairn_${NAME}.so")
include("${CMAKE_CURRENT_LIST_DIR}/check_linkage.cmake")
