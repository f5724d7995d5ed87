add_library(cairn_fake_host STATIC fake_host/folder.cpp fake_host/host.cpp fake_host/state.cpp)
target_include_directories(cairn_fake_host PUBLIC .)
target_link_libraries(cairn_fake_host PUBLIC cairn::plugin_api Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(cairn_fake_host PRIVATE -O0)
