# PyTorch's own packages have a copy of fmt's headers, which must not hide those of the fmt that Cairn links.
# That one's folder cannot simply come first, since compilers keep /usr/include last.
get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
if(EXISTS "${CAIRN_LIBTORCH}/include/fmt" AND NOT fmt_headers STREQUAL "${CAIRN_LIBTORCH}/include")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/linked_fmt")
  file(CREATE_LINK "${fmt_headers}/fmt" "${PROJECT_BINARY_DIR}/linked_fmt/fmt" SYMBOLIC)
  include_directories(BEFORE SYSTEM "${PROJECT_BINARY_DIR}/linked_fmt")
endif()

# cairn_use_torch(TARGET) links LibTorch, and shares one precompiled copy of its slow headers.
function(cairn_use_torch target)
  target_link_libraries(${target} PRIVATE cairn::libtorch)
  # Without the program, one target alone would use it.
  if(CAIRN_BUILD_PROGRAM AND NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM cairn_torch_headers)
  endif()
  # The precompiled header is built with -fPIC, and a program's default of -fPIE would not match it.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF DEFINE_SYMBOL "")
  target_compile_options(${target} PRIVATE -fPIC)
endfunction()

file(CONFIGURE OUTPUT torch_headers.cpp CONTENT "")
add_library(cairn_torch_headers OBJECT EXCLUDE_FROM_ALL "${CMAKE_CURRENT_BINARY_DIR}/torch_headers.cpp")
target_link_libraries(cairn_torch_headers PRIVATE cairn::libtorch)
target_precompile_headers(cairn_torch_headers PRIVATE
  <torch/types.h> <torch/nn/module.h> <torch/optim.h> <torch/csrc/distributed/c10d/Backend.hpp>)
