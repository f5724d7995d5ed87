# cairn_extract_code(MARKDOWN LANGUAGE OUTPUT) joins a page's fenced blocks of one language into the file
# OUTPUT, so that a target can compile what the docs show. A relative MARKDOWN starts at the current source
# folder, and a relative OUTPUT at the current build folder. It runs while CMake configures, so that the
# file is there for clang-tidy too, and again whenever the page changes.
function(cairn_extract_code markdown language output)
  cmake_path(ABSOLUTE_PATH markdown)
  cmake_path(ABSOLUTE_PATH output BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${markdown}")

  # The text is only ever searched and cut. As a CMake list, it would lose its semicolons.
  file(READ "${markdown}" rest)
  set(rest "\n${rest}")
  set(opening "\n```${language}\n")
  string(LENGTH "${opening}" opening_length)
  set(code "")
  string(FIND "${rest}" "${opening}" start)
  if(start EQUAL -1)
    message(FATAL_ERROR "${markdown} has no ${language} block")
  endif()
  while(NOT start EQUAL -1)
    math(EXPR start "${start} + ${opening_length}")
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(FIND "${rest}" "\n```" length)
    if(length EQUAL -1)
      message(FATAL_ERROR "${markdown} has a ${language} block that is never closed")
    endif()
    string(SUBSTRING "${rest}" 0 ${length} block)
    string(APPEND code "${block}\n")
    string(FIND "${rest}" "${opening}" start)
  endwhile()

  # Leaving an unchanged file alone spares a rebuild.
  file(WRITE "${output}.new" "${code}")
  file(COPY_FILE "${output}.new" "${output}" ONLY_IF_DIFFERENT)
  file(REMOVE "${output}.new")
endfunction()
