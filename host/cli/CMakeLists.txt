add_executable(cairn_cli
  convert.cpp
  diff.cpp
  dry_run.cpp
  init.cpp
  inspect.cpp
  ledger.cpp
  ls.cpp
  main.cpp
  output.cpp
  plugin_flags.cpp
  plugins.cpp
  standing.cpp
  train.cpp
  unpack.cpp
  verify.cpp)
set_target_properties(cairn_cli PROPERTIES OUTPUT_NAME cairn)
target_compile_definitions(cairn_cli PRIVATE
  CAIRN_VERSION="${PROJECT_VERSION}" CAIRN_TRAINER_LIBRARY="$<TARGET_FILE_NAME:cairn_trainer>")
target_link_libraries(cairn_cli PRIVATE
  cairn_tools cairn_trainer_base Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
add_dependencies(cairn_cli cairn_trainer)
