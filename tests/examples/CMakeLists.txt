cairn_add_test(examples_test actor_critic_test.cpp data_loader_test.cpp fixture.cpp hybrid_test.cpp)
target_link_libraries(examples_test PRIVATE cairn_core_private cairn_test_process nlohmann_json::nlohmann_json)
add_dependencies(examples_test example_actor_critic example_data_loader example_hybrid)

include(../support/ExtractCode.cmake)
cairn_extract_code("${PROJECT_SOURCE_DIR}/docs/library.md" cpp library_guide.inc)
cairn_extract_code("${PROJECT_SOURCE_DIR}/docs/library.md" toml library_guide.toml)

# Compiled apart from its program, whose -O0 would not match the precompiled header.
add_library(library_guide OBJECT library_guide_test.cpp)
target_include_directories(library_guide PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(library_guide PRIVATE cairn::cairn cairn_test_support)
cairn_use_torch(library_guide)
# A user who names only some fields of a struct must get no warning, or each new field would bring more.
target_compile_options(library_guide PRIVATE -Wmissing-field-initializers -Werror=missing-field-initializers)
cairn_add_test(library_guide_test)
target_link_libraries(library_guide_test PRIVATE library_guide cairn_test_process)
