add_library(cairn_core SHARED
  base/fail.cpp
  base/log.cpp
  base/text.cpp
  config/read_config.cpp
  config/table.cpp)
set_target_properties(cairn_core PROPERTIES OUTPUT_NAME cairn-core)
target_include_directories(cairn_core PUBLIC .)
target_link_libraries(cairn_core
  PUBLIC cairn::plugin_api fmt::fmt Threads::Threads
  PRIVATE Boost::headers cairn_external::xxhash nlohmann_json::nlohmann_json spdlog::spdlog
          tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
add_dependencies(cairn_core cairn_plugins)
