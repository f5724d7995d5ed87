# Copy this folder anywhere, then:
#
#   cmake -S . -B build -DCAIRN_PLUGIN_API=/path/to/plugin_api && cmake --build build
#   cairn plugins check build/libcairn_template.so
cmake_minimum_required(VERSION 3.17)
project(cairn_template LANGUAGES C)

set(CMAKE_C_STANDARD 11)

set(CAIRN_PLUGIN_API "${CMAKE_CURRENT_SOURCE_DIR}/.." CACHE PATH "Cairn's plugin_api folder")
if(NOT EXISTS "${CAIRN_PLUGIN_API}/include/cairn/plugin.h")
  message(FATAL_ERROR "${CAIRN_PLUGIN_API} is not Cairn's plugin_api folder; name that with -DCAIRN_PLUGIN_API=PATH")
endif()
add_subdirectory("${CAIRN_PLUGIN_API}" plugin_api)

# The name here must be the one in the plugin's table.
cairn_add_plugin(template template.c)
