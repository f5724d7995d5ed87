set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/${CAIRN_PLUGIN_SUBDIR}")

add_custom_target(cairn_plugins)
