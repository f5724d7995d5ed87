add_executable(cairn_cli
  checkpoint_status.cpp
  commands/convert.cpp
  commands/diff.cpp
  commands/init.cpp
  commands/inspect.cpp
  commands/ls.cpp
  commands/plugins.cpp
  commands/train.cpp
  commands/unpack.cpp
  commands/verify.cpp
  dry_run_report.cpp
  main.cpp
  output.cpp
  plugin_flags.cpp
  predicted_folder.cpp)
set_target_properties(cairn_cli PROPERTIES OUTPUT_NAME cairn)
target_include_directories(cairn_cli PRIVATE .)
target_compile_definitions(cairn_cli PRIVATE
  CAIRN_VERSION="${PROJECT_VERSION}" CAIRN_WITH_TORCH=$<IF:$<BOOL:${CAIRN_WITH_TORCH}>,true,false>)
target_link_libraries(cairn_cli PRIVATE
  cairn_tools cairn_trainer_base Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
if(CAIRN_WITH_TORCH)
  add_dependencies(cairn_cli cairn_trainer)
endif()
