# How the wheel's binaries are linked. They load beside any C++ runtime from GCC 8's on, whether that is the system's
# or one that PyTorch has brought, and they share no symbols with LibTorch.

# The module and the command each hold the core, and find the plugins in a folder beside them.
set(CAIRN_CORE_TYPE STATIC)
set(CAIRN_PLUGIN_SUBDIR plugins)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-static-libstdc++ -pthread LINKER:--exclude-libs,ALL LINKER:--gc-sections)
# The conversions of _Float16 are in no libgcc_s before GCC 12's, so they come from the static libgcc.
set(CMAKE_CXX_STANDARD_LIBRARIES -lgcc)

# The shared libraries of these three need a recent runtime, so only their headers are used.
find_path(hwy_INCLUDE_DIR hwy/highway.h REQUIRED)
add_library(cairn_highway_targets STATIC "${CMAKE_CURRENT_LIST_DIR}/highway_targets.cpp")
add_library(hwy::hwy ALIAS cairn_highway_targets)
target_include_directories(cairn_highway_targets SYSTEM PUBLIC "${hwy_INCLUDE_DIR}")

find_path(fmt_INCLUDE_DIR fmt/format.h REQUIRED)
add_library(fmt::fmt INTERFACE IMPORTED)
target_include_directories(fmt::fmt INTERFACE "${fmt_INCLUDE_DIR}")
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

find_path(spdlog_INCLUDE_DIR spdlog/spdlog.h REQUIRED)
add_library(spdlog::spdlog INTERFACE IMPORTED)
target_include_directories(spdlog::spdlog INTERFACE "${spdlog_INCLUDE_DIR}")
target_compile_definitions(spdlog::spdlog INTERFACE SPDLOG_FMT_EXTERNAL)
target_link_libraries(spdlog::spdlog INTERFACE fmt::fmt)
