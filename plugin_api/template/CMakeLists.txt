# Copy this folder anywhere, then, with the folder where Cairn is installed or unpacked:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=/path/to/cairn && cmake --build build
#   cairn plugins check build/libcairn_template.so
cmake_minimum_required(VERSION 3.17)
project(cairn_template LANGUAGES C)

set(CMAKE_C_STANDARD 11)
find_package(cairn 1 REQUIRED COMPONENTS plugin_api)

# The name here must be the one in the plugin's table.
cairn_add_plugin(template template.c)
