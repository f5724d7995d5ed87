add_library(cairn_plugin_api INTERFACE)
add_library(cairn::plugin_api ALIAS cairn_plugin_api)
target_include_directories(cairn_plugin_api INTERFACE
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>" "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/internal>")

add_subdirectory(internal/xxh3)

include("${CMAKE_CURRENT_SOURCE_DIR}/cmake/CairnPlugin.cmake")
