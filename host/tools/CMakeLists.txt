# What only commands need. A program that only trains links none of it.
add_library(cairn_tools STATIC
  conformance/checks.cpp
  conformance/faulty_file_system.cpp
  conformance/pattern.cpp
  conformance/samples.cpp
  conformance/suite.cpp
  conformance/trial.cpp
  convert/convert.cpp
  convert/every_rank.cpp
  diff/diff.cpp
  diff/diff_files.cpp)
target_include_directories(cairn_tools PUBLIC .)
target_link_libraries(cairn_tools PUBLIC cairn_core_private PRIVATE Boost::headers nlohmann_json::nlohmann_json)
