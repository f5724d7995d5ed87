# Copy this folder anywhere, then, with the folder where Cairn is installed or unpacked:
#
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=/path/to/cairn && cmake --build build
#   cairn plugins check build/libcairn_template.so
#   CAIRN_DIR_ROOT=. cairn plugins check build/libcairn_dir.so --url dir://build/scratch
cmake_minimum_required(VERSION 3.17)
project(cairn_template LANGUAGES C)

set(CMAKE_C_STANDARD 11)
find_package(cairn 1 REQUIRED COMPONENTS plugin_api)

# A format and a place. Keep the one that you need. Each name here must be the one in that plugin's table.
cairn_add_plugin(template template.c)
cairn_add_storage(dir storage.c)
