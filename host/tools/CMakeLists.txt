# Progress and colour on a terminal. It is a library of its own, because the trainer uses it and no other tool.
add_library(cairn_terminal STATIC
  terminal/live_line.cpp
  terminal/meter.cpp
  terminal/terminal.cpp
  terminal/terminal_log.cpp)
target_include_directories(cairn_terminal PUBLIC .)
target_link_libraries(cairn_terminal PUBLIC cairn_core_private PRIVATE spdlog::spdlog)

# What only commands need. A user's program that saves and loads checkpoints links none of it.
add_library(cairn_tools STATIC
  conformance/checks.cpp
  conformance/faulty_file_system.cpp
  conformance/pattern.cpp
  conformance/samples.cpp
  conformance/storage_checks.cpp
  conformance/suite.cpp
  conformance/trial.cpp
  convert/convert.cpp
  convert/every_rank.cpp
  convert/left_out.cpp
  diff/diff.cpp
  diff/diff_contents.cpp
  diff/diff_files.cpp
  verify/read_through.cpp)
target_include_directories(cairn_tools PUBLIC .)
target_link_libraries(cairn_tools
  PUBLIC cairn_core_private cairn_terminal
  PRIVATE Boost::headers nlohmann_json::nlohmann_json)
