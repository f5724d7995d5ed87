add_executable(cairn_cli
  convert.cpp
  diff.cpp
  inspect.cpp
  ls.cpp
  main.cpp
  output.cpp
  plugins.cpp
  progress_line.cpp
  verify.cpp)
set_target_properties(cairn_cli PROPERTIES OUTPUT_NAME cairn)
target_compile_definitions(cairn_cli PRIVATE CAIRN_VERSION="${PROJECT_VERSION}")
target_link_libraries(cairn_cli PRIVATE cairn_core_private CLI11::CLI11 nlohmann_json::nlohmann_json)

include(train/sources.cmake)
