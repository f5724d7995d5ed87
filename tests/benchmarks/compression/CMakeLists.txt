add_library(cairn_bench_codecs MODULE EXCLUDE_FROM_ALL codecs.cpp)
target_include_directories(cairn_bench_codecs PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(cairn_bench_codecs PRIVATE cairn_core_private cairn_planes cairn_safetensors cairn_zstd)

add_custom_target(cairn_bench_compression USES_TERMINAL
  COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/run.py" --work "${PROJECT_BINARY_DIR}/bench-compression"
    --codecs "$<TARGET_FILE:cairn_bench_codecs>" --cairn "$<TARGET_FILE:cairn_cli>"
  DEPENDS cairn_bench_codecs cairn_cli)
